package backup

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/pkg/sftp"
)

// Folder is where backups are kept. Its names have no slashes.
type Folder interface {
	List() ([]fs.FileInfo, error)
	// Create makes the folder too, and a file that only its owner can read.
	Create(name string) (File, error)
	Open(name string) (io.ReadCloser, error)
	Rename(from, to string) error
	Remove(name string) error
}

// File is one that is being written.
type File interface {
	io.WriteCloser
	Sync() error
}

// LocalFolder is a folder on the worker.
type LocalFolder string

func (l LocalFolder) path(name string) string { return filepath.Join(string(l), name) }

// List implements Folder.
func (l LocalFolder) List() (files []fs.FileInfo, err error) {
	entries, err := os.ReadDir(string(l))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil {
			files = append(files, info)
		}
	}
	return files, err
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

// SFTPFolder is a folder on another host.
type SFTPFolder struct {
	Client *sftp.Client
	Path   string
}

func (r SFTPFolder) path(name string) string { return path.Join(r.Path, name) }

// List implements Folder.
func (r SFTPFolder) List() ([]fs.FileInfo, error) { return r.Client.ReadDir(r.Path) }

// Create implements Folder.
func (r SFTPFolder) Create(name string) (File, error) {
	if err := r.Client.MkdirAll(r.Path); err != nil {
		return nil, err
	}
	file, err := r.Client.Create(r.path(name))
	if err != nil {
		return nil, err
	}
	// Some storage services have no modes. What is written is encrypted in any case.
	_ = file.Chmod(0o600)
	return remoteFile{file}, nil
}

type remoteFile struct{ *sftp.File }

func (f remoteFile) Sync() error {
	err := f.File.Sync()
	status, ok := errors.AsType[*sftp.StatusError](err)
	if ok && status.FxCode() == sftp.ErrSSHFxOpUnsupported {
		return nil
	}
	return err
}

// Open implements Folder.
func (r SFTPFolder) Open(name string) (io.ReadCloser, error) { return r.Client.Open(r.path(name)) }

// Rename implements Folder.
func (r SFTPFolder) Rename(from, to string) error { return r.Client.Rename(r.path(from), r.path(to)) }

// Remove implements Folder.
func (r SFTPFolder) Remove(name string) error { return r.Client.Remove(r.path(name)) }
