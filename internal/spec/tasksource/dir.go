// Package tasksource finds task folders on disk or in the binary, and packs them into the archives that hosts receive.
//
// [Index] finds a task's folder by name, [Dir.Profile] finds one of its profiles, and [Pack] reads the result.
// What the packed files mean is in package taskdir, which does no I/O.
package tasksource

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// DefaultsFile is the file in a task's folder that holds the task's default settings.
const DefaultsFile = "task.yaml"

// Dir is a path in a file system, usually that of a folder.
type Dir struct {
	FS   fs.FS
	Path string
	// Shown is what messages call the root of FS.
	Shown string
}

// OnDisk returns the folder at a path on this machine.
func OnDisk(dir string) Dir {
	return Dir{FS: os.DirFS(dir), Path: ".", Shown: dir}
}

// String returns the path as messages show it.
func (d Dir) String() string { return path.Join(d.Shown, d.Path) }

// Name returns the last element of the path.
func (d Dir) Name() string { return path.Base(d.Path) }

// Join returns a path below the folder.
func (d Dir) Join(name string) Dir {
	d.Path = path.Join(d.Path, name)
	return d
}

// Has reports whether the folder has a file or a folder of this name.
func (d Dir) Has(name string) bool {
	_, err := d.Join(name).stat()
	return err == nil
}

func (d Dir) stat() (fs.FileInfo, error) { return fs.Stat(d.FS, d.Path) }

// Open opens the path as a file. It refuses a pipe, which would block, and a device, which may never end.
func (d Dir) Open() (fs.File, error) {
	info, err := d.stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; replace it with one")
	}
	return d.FS.Open(d.Path)
}

// Subfolders lists the folders in the folder, and links to folders. It leaves out hidden ones.
func (d Dir) Subfolders() []Dir {
	entries, _ := fs.ReadDir(d.FS, d.Path) // A folder that cannot be listed counts as empty.

	var folders []Dir
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		sub := d.Join(entry.Name())
		info, err := sub.stat()
		if err == nil && info.IsDir() {
			folders = append(folders, sub)
		}
	}
	return folders
}

// Named returns the subfolders with this name. There can be several, because - and _ count as the same character.
func (d Dir) Named(name string) []Dir {
	return slices.DeleteFunc(d.Subfolders(), func(sub Dir) bool {
		return taskdir.NormalizeName(sub.Name()) != taskdir.NormalizeName(name)
	})
}

// HasScripts reports whether the folder has a script, or the template of a script, for any operation.
func (d Dir) HasScripts() bool {
	return slices.ContainsFunc(op.Names(), func(name string) bool {
		script := op.Op(name).Script()
		return d.Has(script) || d.Has(script+taskdir.TemplateSuffix)
	})
}

// Profile returns the folders that hold the named profile of the task in d. More than one result is ambiguous.
// Scripts that lie directly in the task's folder are its default profile.
func (d Dir) Profile(name string) []Dir {
	found := slices.DeleteFunc(d.Named(name), func(sub Dir) bool { return !sub.HasScripts() })
	if name == taskdir.DefaultProfile && d.HasScripts() {
		found = append(found, d)
	}
	return found
}

// Profiles lists the names of the profiles of the task in d.
func (d Dir) Profiles() []string {
	var names []string
	if d.HasScripts() {
		names = append(names, taskdir.DefaultProfile)
	}
	for _, sub := range d.Subfolders() {
		if sub.HasScripts() {
			names = append(names, sub.Name())
		}
	}
	return names
}
