package tasks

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
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
	"github.com/slipway/slipway/internal/spec/tasksource"
	"github.com/slipway/slipway/recipes"
)

// builtInRoot stands for the folder of the recipes in paths. It is stored in the desired state.
const builtInRoot = "(built in)"

// Library finds task folders among the user's own and the built-in recipes. It reads each folder once.
type Library struct {
	*source.Input
	names taskNames
	// defaultRoot is the folder in which a missing task is expected.
	defaultRoot string
	own         tasksource.Index
	builtIn     tasksource.Index

	// packed has each folder that has been packed, by its path. It is nil for one that has a problem.
	packed map[string]*tasksource.Folder
	// defaults has the settings of each folder's task.yaml, by the folder's path.
	defaults          map[string]*schema.TaskSettings
	defaultsDocuments []*document.Node
}

// NewLibrary indexes the task folders, and checks all task settings of the spec, whether or not a server uses them.
// It rewrites the names of tasks in in.File, so that each has one spelling.
func NewLibrary(in *source.Input) *Library {
	roots := taskRoots(in)
	l := &Library{
		Input:       in,
		names:       canonicalizeNames(in),
		defaultRoot: roots[0].Shown,
		own:         tasksource.NewIndex(roots...),
		builtIn:     tasksource.NewIndex(tasksource.Dir{FS: recipes.Tasks(), Path: "tasks", Shown: builtInRoot}),
		packed:      map[string]*tasksource.Folder{},
		defaults:    map[string]*schema.TaskSettings{},
	}
	l.checkSections()
	return l
}

// taskRoots returns the distinct folders of task_paths. Only the default one may be missing.
func taskRoots(in *source.Input) []tasksource.Dir {
	var folders []source.File
	for _, written := range in.File.TaskPaths {
		folders = append(folders, in.Resolver.File(written))
	}
	isDefault := len(folders) == 0
	if isDefault {
		folders = []source.File{{Path: filepath.Join(in.Resolver.Dir(), "tasks")}}
	}

	var roots []tasksource.Dir
	seen := map[string]bool{}
	for _, folder := range folders {
		_, err := os.ReadDir(folder.Path)
		isMissingDefault := isDefault && errors.Is(err, fs.ErrNotExist)
		if err != nil && !isMissingDefault {
			in.Problems.Add(folder.At, "cannot list task folders: %v", err)
		}
		if !seen[folder.Path] {
			seen[folder.Path] = true
			roots = append(roots, tasksource.OnDisk(folder.Path))
		}
	}
	return roots
}

// DefaultsDocuments returns every task.yaml that has been read, as it was written.
func (l *Library) DefaultsDocuments() []*document.Node { return l.defaultsDocuments }

func isBuiltIn(dir tasksource.Dir) bool { return strings.HasPrefix(dir.String(), builtInRoot) }

// find returns the folders of this name. One of the user's own hides a recipe.
func (l *Library) find(name string) []tasksource.Dir {
	found := l.own.Find(name)
	if len(found) > 0 {
		return found
	}
	return l.builtIn.Find(name)
}

// exists reports whether a task of this name is in the spec, or has a folder.
func (l *Library) exists(name string) bool {
	return l.names.find(name) != "" || len(l.find(name)) > 0
}

// only returns the single folder that was found for a task. It reports a name that is ambiguous.
func (l *Library) only(found []tasksource.Dir, task string, at document.Position) (tasksource.Dir, bool) {
	if len(found) > 1 {
		l.Problems.Add(at, "task %s could be %s or %s; rename or remove one, or choose with uses: CATEGORY/NAME",
			task, found[0], found[1])
	}
	if len(found) != 1 {
		return tasksource.Dir{}, false
	}
	return found[0], true
}

func (l *Library) reportMissing(task string, at document.Position) {
	expected := filepath.Join(l.defaultRoot, task)
	known := slices.Concat(l.own.Names, l.builtIn.Names)
	hint := text.SuggestOr(task, known, "create "+filepath.Join(expected, "install.sh"))
	l.Problems.Add(at, "unknown task %q: there is no folder %s%s", task, expected, hint)
}

// findProfile returns the folder of a task's profile. If there is not exactly one, it reports that.
func (l *Library) findProfile(dir tasksource.Dir, profile string, at document.Position) (tasksource.Dir, bool) {
	found := dir.Profile(profile)
	if len(found) == 1 {
		return found[0], true
	}

	profiles := dir.Profiles()
	switch {
	case len(found) > 1:
		l.Problems.Add(at, "profile %s could be %s or %s; keep the scripts in one of them", profile, found[0], found[1])
	case len(profiles) == 0:
		l.Problems.Add(at, "%s has no install.sh; add one", dir)
	default:
		l.Problems.Add(at, "%s has no profile %q%s", dir, profile, text.Suggest(profile, profiles))
	}
	return tasksource.Dir{}, false
}

// pack packs a folder, and checks the syntax of its templates. It returns nil if the folder cannot be packed.
func (l *Library) pack(dir tasksource.Dir, at document.Position) *tasksource.Folder {
	if folder, ok := l.packed[dir.String()]; ok {
		return folder
	}

	folder, err := tasksource.Pack(dir)
	if err != nil {
		l.Problems.Add(at, "%v", err)
		l.packed[dir.String()] = nil
		return nil
	}
	for _, file := range folder.Files {
		if !file.IsTemplate() {
			continue
		}
		_, err := payload.Parse(dir.String(), file)
		fileErr, ok := errors.AsType[*payload.FileError](err)
		if ok {
			l.Problems.Add(fileErr.Position, "%s", fileErr.Message)
		}
	}
	l.packed[dir.String()] = &folder
	return &folder
}

// readDefaults returns the settings in a folder's task.yaml. They are empty if it has none.
func (l *Library) readDefaults(dir tasksource.Dir) schema.TaskSettings {
	if settings, ok := l.defaults[dir.String()]; ok {
		return *settings
	}
	settings := &schema.TaskSettings{}
	l.defaults[dir.String()] = settings

	if dir.Has("task.yml") {
		l.Problems.Add(document.StartOf(dir.Join("task.yml").String()),
			"this file would be ignored; rename it to task.yaml")
	}
	root := l.readOptional(dir.Join(tasksource.DefaultsFile))
	if root == nil {
		return *settings
	}

	l.defaultsDocuments = append(l.defaultsDocuments, root)
	document.Decode(root, tasksource.DefaultsFile, settings, l.Problems)
	l.checkSettings(settings)
	if settings.Uses.IsSet() {
		l.Problems.Add(settings.Uses.At(), "uses chooses a folder, so it belongs in the spec and not in the folder")
	}
	return *settings
}

// readOptional parses a YAML file. It returns nil if the file does not exist, or if it has reported a problem.
func (l *Library) readOptional(location tasksource.Dir) *document.Node {
	file, err := location.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		l.Problems.Add(document.Position{File: location.String()}, "cannot be read: %v", err)
		return nil
	}
	defer file.Close()
	return document.Read(location.String(), file, l.Problems)
}
