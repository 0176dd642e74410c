package spec

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/taskdir"
)

// library finds task folders, and packs each once.
type library struct {
	problems *document.Problems
	// home is where a missing task is expected.
	home    string
	dirs    map[string]string
	folders map[string]*folder
}

type folder struct {
	taskdir.Folder
	defaults taskSettings
}

func (l *loader) newLibrary() *library {
	roots := []File{{Path: filepath.Join(l.dir, "tasks")}}
	if len(l.file.TaskPaths) > 0 {
		roots = nil
		for _, path := range l.file.TaskPaths {
			roots = append(roots, l.locate(path))
		}
	}
	lib := &library{problems: l.problems, home: roots[0].Path, dirs: map[string]string{}, folders: map[string]*folder{}}
	for _, root := range roots {
		entries, err := os.ReadDir(root.Path)
		if err != nil && (root.At.Line > 0 || !os.IsNotExist(err)) {
			l.problems.Add(root.At, "cannot list task folders: %v", err)
		}
		for _, entry := range entries {
			dir := filepath.Join(root.Path, entry.Name())
			if info, err := os.Stat(dir); err == nil && info.IsDir() && lib.dirs[entry.Name()] == "" {
				lib.dirs[entry.Name()] = dir
			}
		}
	}
	return lib
}

func (lib *library) has(name string) bool { return lib.dirs[name] != "" }

// locate reports a task that has no folder. what is the task's role in the message.
func (lib *library) locate(name string, at document.Position, what string) bool {
	if !lib.has(name) {
		expected := filepath.Join(lib.home, name)
		cure := "create " + filepath.Join(expected, taskdir.InstallScript)
		lib.problems.Add(at, "unknown %s %q: there is no folder %s%s", what, name, expected, hintOr(name, slices.Sorted(maps.Keys(lib.dirs)), cure))
	}
	return lib.has(name)
}

// find returns the task's folder, which is empty if a problem with it has been reported.
func (lib *library) find(name string, at document.Position) *folder {
	if found, seen := lib.folders[name]; seen {
		return found
	}
	found := &folder{}
	if !lib.locate(name, at, "task") {
		return found
	}
	lib.folders[name] = found
	var err error
	if found.Folder, err = taskdir.Pack(lib.dirs[name]); err != nil {
		lib.problems.Add(at, "task %q: %v", name, err)
	}
	if misnamed := filepath.Join(lib.dirs[name], "task.yml"); exists(misnamed) {
		lib.problems.Add(document.Position{File: misnamed, Line: 1, Column: 1}, "this file would be ignored; rename it to task.yaml")
	}
	if defaults := filepath.Join(lib.dirs[name], "task.yaml"); exists(defaults) {
		if node := document.ReadFile(defaults, lib.problems); node != nil {
			document.Decode(node, "task.yaml", &found.defaults, lib.problems)
			lib.checkSettings(&found.defaults)
		}
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (lib *library) checkSettings(settings *taskSettings) {
	checkParamNames(settings.Params, lib.problems)
	if count := len(settings.DependsOn.V); count > maxDependencies {
		lib.problems.Add(settings.DependsOn.At(), "%d dependencies are over the limit of %d for a task; select servers by pool or role", count, maxDependencies)
	}
	for _, dependency := range settings.DependsOn.V {
		lib.locate(string(dependency.Task.V), dependency.Task.At(), "dependency")
	}
}
