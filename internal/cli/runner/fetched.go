package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/store/logs"
)

// saveFetchedFiles writes the files that tasks have fetched from their hosts to the folders that the spec names.
// dirs is keyed by server and task.
func (r Runner) saveFetchedFiles(ctx context.Context, dirs map[[2]string]string, result render.Result) error {
	if len(dirs) == 0 {
		return nil
	}
	channel, err := logs.NewChannel(r.Cluster.Session, r.Cluster.Name())
	if err != nil {
		return err
	}
	defer channel.Close(ctx)

	for _, server := range result.Servers {
		for _, task := range server.Tasks {
			dir := dirs[[2]string{server.Name, task.Task}]
			if dir == "" || task.Outputs == "" || !task.Result.Satisfies() {
				continue
			}
			if err := r.saveFilesOfTask(ctx, channel, task, dir); err != nil {
				return fmt.Errorf("saving the files that %s fetched from %s: %w; the next apply tries again",
					task.Task, server.Name, err)
			}
		}
	}
	return nil
}

// saveFilesOfTask overwrites files only if the task has just run. For a task that was skipped, it restores the files
// that are missing.
func (r Runner) saveFilesOfTask(ctx context.Context, channel *logs.Channel, task render.Task, dir string) error {
	files, err := channel.FetchedFiles(ctx, task.Outputs)
	if err != nil {
		return err
	}

	hasJustRun := task.Result == dag.Completed
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// The name comes from a host, and must not lead out of the folder.
		path := filepath.Join(dir, filepath.Base(name))
		_, err := os.Lstat(path)
		exists := err == nil
		if exists && !hasJustRun {
			continue
		}

		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := fileio.WritePrivate(path, files[name]); err != nil {
			return err
		}
		r.Console.Say("Saved %s.", path)
	}
	return nil
}
