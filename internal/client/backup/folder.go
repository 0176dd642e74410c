package backup

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Folder is where backups are kept. The names of its files have no slashes.
type Folder interface {
	List() ([]fs.FileInfo, error)
	// Create creates a file that only its owner can read, and the folder too if that is missing.
	Create(name string) (File, error)
	Open(name string) (io.ReadCloser, error)
	Rename(from, to string) error
	Remove(name string) error
}

// File is a file that is being written.
type File interface {
	io.WriteCloser
	Sync() error
}

// LocalFolder is a folder on the worker.
type LocalFolder string

func (l LocalFolder) path(name string) string { return filepath.Join(string(l), name) }

// List implements Folder.
func (l LocalFolder) List() ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(string(l))
	if err != nil {
		return nil, err
	}

	var files []fs.FileInfo
	for _, entry := range entries {
		// A file that has been removed since the directory was read is left out.
		info, err := entry.Info()
		if err == nil {
			files = append(files, info)
		}
	}
	return files, nil
}

// Create implements Folder.
func (l LocalFolder) Create(name string) (File, error) {
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(l.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Open implements Folder.
func (l LocalFolder) Open(name string) (io.ReadCloser, error) { return os.Open(l.path(name)) }

// Rename implements Folder.
func (l LocalFolder) Rename(from, to string) error { return os.Rename(l.path(from), l.path(to)) }

// Remove implements Folder.
func (l LocalFolder) Remove(name string) error { return os.Remove(l.path(name)) }
