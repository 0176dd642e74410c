package starter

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

// saveFetched writes the files of tasks that have just run, and any that are missing from an earlier run.
func (t *target) saveFetched(ctx context.Context, dirs map[[2]string]string, result render.Result) error {
	if len(dirs) == 0 {
		return nil
	}
	channel, err := logs.NewChannel(t.session, t.state.Cluster)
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
			files, err := channel.FetchedFiles(ctx, task.Outputs)
			if err == nil {
				err = t.save(dir, files, task.Result == dag.Completed)
			}
			if err != nil {
				return fmt.Errorf("saving the files that %s fetched from %s: %w; the next apply tries again", task.Task, server.Name, err)
			}
		}
	}
	return nil
}

func (t *target) save(dir string, files map[string][]byte, overwrite bool) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, filepath.Base(name))
		_, err := os.Lstat(path)
		if err == nil && !overwrite {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := fileio.WritePrivate(path, files[name]); err != nil {
			return err
		}
		t.say("Saved %s.", path)
	}
	return nil
}
