package tasks

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// savePaths decides where the command saves the files that tasks fetch, and refuses two with the same path.
type savePaths struct {
	*source.Input
	// dirs has the folder by the names of the server and the task.
	dirs map[[2]string]string
	// owners has the server and the task that save each file, by its path.
	owners map[string][2]string
}

func newSavePaths(in *source.Input) *savePaths {
	return &savePaths{Input: in, dirs: map[[2]string]string{}, owners: map[string][2]string{}}
}

func (s *savePaths) add(server string, task *desired.Task, savePath document.Value[schema.LocalPath]) {
	if len(task.Fetch) == 0 {
		return
	}
	dir := filepath.Join(s.Resolver.Dir(), "fetched", server, task.Name)
	if savePath.Valid {
		placeholders := strings.NewReplacer("{server}", server, "{task}", task.Name)
		dir = placeholders.Replace(s.Resolver.File(savePath).Path)
	}
	owner := [2]string{server, task.Name}
	s.dirs[owner] = dir

	for _, file := range task.Fetch {
		saved := filepath.Join(dir, path.Base(file))
		other, isTaken := s.owners[saved]
		if isTaken && other != owner {
			s.Problems.Add(savePath.At(),
				"%s would be saved by more than one server or task; put {server} or {task} in save_path", saved)
		}
		s.owners[saved] = owner
	}
}
