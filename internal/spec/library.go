package spec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/spec/tasksource"
	"github.com/slipway/slipway/recipes"
)

// library finds task folders, and reads each once.
type library struct {
	*loader
	// home is where a missing task is expected.
	home         string
	own, builtIn tasksource.Index
	packed       map[string]*tasksource.Folder
	defaults     map[string]*taskSettings
	// defaultSources has each task.yaml as it was written.
	defaultSources []*document.Node
}

const builtIn = "(built in)"

func (l *loader) newLibrary() *library {
	files := []File{{Path: filepath.Join(l.dir, "tasks")}}
	if len(l.file.TaskPaths) > 0 {
		files = nil
		for _, path := range l.file.TaskPaths {
			files = append(files, l.locate(path))
		}
	}
	var roots []tasksource.Dir
	for i, root := range files {
		_, err := os.ReadDir(root.Path)
		if err != nil && (root.At.Line > 0 || !errors.Is(err, fs.ErrNotExist)) {
			l.problems.Add(root.At, "cannot list task folders: %v", err)
		}
		if !slices.ContainsFunc(files[:i], func(earlier File) bool { return earlier.Path == root.Path }) {
			roots = append(roots, tasksource.OnDisk(root.Path))
		}
	}
	return &library{
		loader: l, home: files[0].Path, packed: map[string]*tasksource.Folder{}, defaults: map[string]*taskSettings{},
		own: tasksource.NewIndex(roots...), builtIn: tasksource.NewIndex(tasksource.Dir{FS: recipes.Tasks(), Path: "tasks", Shown: builtIn}),
	}
}

func (lib *library) find(name string) []tasksource.Dir {
	found := lib.own.Find(name)
	if len(found) > 0 {
		return found
	}
	return lib.builtIn.Find(name)
}

// one returns the only folder among the found, and reports more than one.
func (lib *library) one(found []tasksource.Dir, what string, at document.Position) (tasksource.Dir, bool) {
	if len(found) > 1 {
		lib.problems.Add(at, "%s could be %s or %s; rename or remove one, or choose with uses: CATEGORY/NAME", what, found[0], found[1])
	}
	if len(found) != 1 {
		return tasksource.Dir{}, false
	}
	return found[0], true
}

func (lib *library) reportMissing(name string, at document.Position) {
	expected := filepath.Join(lib.home, name)
	known := slices.Concat(lib.own.Names, lib.builtIn.Names)
	lib.problems.Add(at, "unknown task %q: there is no folder %s%s", name, expected, hintOr(name, known, "create "+filepath.Join(expected, "install.sh")))
}

// profile returns the folder of a task's profile.
func (lib *library) profile(dir tasksource.Dir, profile string, at document.Position) (tasksource.Dir, bool) {
	found := dir.Profile(profile)
	profiles := dir.Profiles()
	switch {
	case len(found) > 1:
		lib.problems.Add(at, "profile %s could be %s or %s; keep the scripts in one of them", profile, found[0], found[1])
	case len(found) == 1:
		return found[0], true
	case len(profiles) == 0:
		lib.problems.Add(at, "%s has no install.sh; add one", dir)
	default:
		lib.problems.Add(at, "%s has no profile %q%s", dir, profile, text.Suggest(profile, profiles))
	}
	return tasksource.Dir{}, false
}

// pack returns nil if a problem with the folder has been reported.
func (lib *library) pack(dir tasksource.Dir, at document.Position) *tasksource.Folder {
	if folder, seen := lib.packed[dir.String()]; seen {
		return folder
	}
	folder, err := tasksource.Pack(dir)
	lib.packed[dir.String()] = nil
	if err != nil {
		lib.problems.Add(at, "%v", err)
		return nil
	}
	for _, file := range folder.Files {
		if !file.IsTemplate() {
			continue
		}
		_, err := payload.Parse(dir.String(), file)
		fault, ok := errors.AsType[*payload.FileError](err)
		if ok {
			lib.problems.Add(fault.Position, "%s", fault.Message)
		}
	}
	lib.packed[dir.String()] = &folder
	return &folder
}

// shown names a folder the same wherever the command is run.
func (lib *library) shown(dir tasksource.Dir) string {
	if strings.HasPrefix(dir.String(), builtIn) {
		return dir.String()
	}
	return relativeTo(lib.dir, dir.String())
}

// readDefaults returns a folder's task.yaml, which is empty if it has none.
func (lib *library) readDefaults(dir tasksource.Dir) *taskSettings {
	if settings, seen := lib.defaults[dir.String()]; seen {
		return settings
	}
	settings := &taskSettings{}
	lib.defaults[dir.String()] = settings
	if dir.Has("task.yml") {
		lib.problems.Add(document.Position{File: dir.Join("task.yml").String(), Line: 1, Column: 1}, "this file would be ignored; rename it to task.yaml")
	}
	source := dir.Join(tasksource.DefaultsFile)
	file, err := source.Open()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			lib.problems.Add(document.Position{File: source.String()}, "cannot be read: %v", err)
		}
		return settings
	}
	defer file.Close()
	node := document.Read(source.String(), file, lib.problems)
	if node != nil {
		lib.defaultSources = append(lib.defaultSources, node)
		document.Decode(node, tasksource.DefaultsFile, settings, lib.problems)
		lib.checkSettings(settings)
	}
	if settings.Uses.IsSet() {
		lib.problems.Add(settings.Uses.At(), "uses chooses a folder, so it belongs in the spec and not in the folder")
	}
	return settings
}
