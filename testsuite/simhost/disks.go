package simhost

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Volume is a directory that simulates a block device. It holds the files "format", "size" and "fs-size", with sizes
// in GB, and the directory "data" for the volume's content.
type Volume string

// Create creates the volume, with a file system unless format is empty.
func (v Volume) Create(size int, format string) error {
	return errors.Join(
		os.MkdirAll(v.path("data"), 0o755),
		v.Resize(size),
		os.WriteFile(v.path("format"), []byte(format), 0o600),
		os.WriteFile(v.path("fs-size"), []byte(strconv.Itoa(size)), 0o600),
	)
}

// Resize changes the size of the device, and not that of its file system.
func (v Volume) Resize(size int) error {
	return os.WriteFile(v.path("size"), []byte(strconv.Itoa(size)), 0o600)
}

func (v Volume) path(name string) string { return filepath.Join(string(v), name) }

// Attach makes a volume appear as a device, which is a symbolic link to its directory.
func (m *Machine) Attach(device string, v Volume) error {
	return errors.Join(os.MkdirAll(filepath.Dir(m.Path(device)), 0o755), os.Symlink(string(v), m.Path(device)))
}

// Detach removes a device, even if it is mounted.
func (m *Machine) Detach(device string) error { return os.Remove(m.Path(device)) }

// Snapshot copies the machine's root disk, without its volumes, to a new directory.
func (m *Machine) Snapshot(folder string) error {
	return copyDisk(m.config.Root, folder, append(m.mountPoints(), "/bin", "/dev", "/run"))
}

func copyDisk(from, to string, except []string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		source := filepath.Join(from, path)
		copied := filepath.Join(to, path)
		excepted := slices.Contains(except, "/"+path)
		switch {
		case err != nil:
			return err
		case excepted && entry.IsDir():
			return fs.SkipDir
		case excepted:
		case entry.IsDir():
			return os.MkdirAll(copied, info.Mode().Perm()|0o700)
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(source)
			return errors.Join(err, os.Symlink(target, copied))
		case entry.Type().IsRegular():
			content, err := os.ReadFile(source)
			return errors.Join(err, os.WriteFile(copied, content, info.Mode().Perm()))
		}
		return nil
	})
}
