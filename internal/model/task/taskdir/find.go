package taskdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/task/op"
)

// DefaultProfile is the profile of a task that names none.
const DefaultProfile = "default"

// Dir is a folder on disk or in the binary.
type Dir struct {
	FS   fs.FS
	Path string
	// Shown is what messages call the root of FS.
	Shown string
}

// OnDisk returns the folder at a path.
func OnDisk(dir string) Dir { return Dir{FS: os.DirFS(dir), Path: ".", Shown: dir} }

func (d Dir) String() string { return path.Join(d.Shown, d.Path) }

// Join returns a path below the folder.
func (d Dir) Join(name string) Dir {
	d.Path = path.Join(d.Path, name)
	return d
}

// Has reports whether there is a file or folder of this name in it.
func (d Dir) Has(name string) bool {
	_, err := fs.Stat(d.FS, path.Join(d.Path, name))
	return err == nil
}

// Open opens the path as a file. It refuses a pipe, which would block, and a device, which may never end.
func (d Dir) Open() (fs.File, error) {
	info, err := fs.Stat(d.FS, d.Path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; replace it with one")
	}
	return d.FS.Open(d.Path)
}

// Name is the folder's own name.
func (d Dir) Name() string { return path.Base(d.Path) }

// Subfolders lists the folders in it, except hidden ones.
func (d Dir) Subfolders() (dirs []Dir) {
	entries, _ := fs.ReadDir(d.FS, d.Path) // What cannot be listed has none.
	for _, entry := range entries {
		sub := d.Join(entry.Name())
		info, err := fs.Stat(sub.FS, sub.Path)
		if err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			dirs = append(dirs, sub)
		}
	}
	return dirs
}

// HasScripts reports whether the folder has a script for any operation.
func (d Dir) HasScripts() bool {
	return slices.ContainsFunc(op.Names(), func(name string) bool {
		return d.Has(op.Op(name).Script()) || d.Has(op.Op(name).Script()+TemplateSuffix)
	})
}

// NormalizeName makes names that differ only in - and _ the same.
func NormalizeName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Named returns the subfolders with this name.
func (d Dir) Named(name string) []Dir {
	return slices.DeleteFunc(d.Subfolders(), func(sub Dir) bool { return NormalizeName(sub.Name()) != NormalizeName(name) })
}

// Profile returns the folders that hold a profile of the task. More than one is ambiguous.
func (d Dir) Profile(name string) []Dir {
	found := slices.DeleteFunc(d.Named(name), func(sub Dir) bool { return !sub.HasScripts() })
	if name == DefaultProfile && d.HasScripts() {
		found = append(found, d)
	}
	return found
}

// Profiles lists the task's profiles.
func (d Dir) Profiles() (names []string) {
	if d.HasScripts() {
		names = append(names, DefaultProfile)
	}
	for _, sub := range d.Subfolders() {
		if sub.HasScripts() {
			names = append(names, sub.Name())
		}
	}
	return names
}

// isPlainlyTask is false for a folder that could be a category, or else a task with no default profile.
func (d Dir) isPlainlyTask() bool {
	return d.HasScripts() || d.Has(DefaultsFile) || len(d.Profile(DefaultProfile)) > 0
}

// Index finds tasks by NAME or CATEGORY/NAME.
type Index struct {
	// doubtful holds the folders that may be categories. They are tasks only if nothing else is.
	plain, doubtful map[string][]Dir
	Names           []string
}

// NewIndex looks through the roots.
func NewIndex(roots ...Dir) Index {
	index := Index{plain: map[string][]Dir{}, doubtful: map[string][]Dir{}}
	for _, root := range roots {
		for _, top := range root.Subfolders() {
			if index.add(top, top.Name()) {
				continue
			}
			for _, sub := range top.Subfolders() {
				index.add(sub, sub.Name(), top.Name()+"/"+sub.Name())
			}
		}
	}
	return index
}

func (x *Index) add(dir Dir, names ...string) (plainlyTask bool) {
	into := x.doubtful
	plainlyTask = dir.isPlainlyTask()
	if plainlyTask {
		into = x.plain
	}
	for _, name := range names {
		into[NormalizeName(name)] = append(into[NormalizeName(name)], dir)
	}
	x.Names = append(x.Names, names[0])
	return plainlyTask
}

// Find returns the folders of this name. More than one is ambiguous.
func (x Index) Find(name string) []Dir {
	found := x.plain[NormalizeName(name)]
	if len(found) > 0 {
		return found
	}
	return x.doubtful[NormalizeName(name)]
}
