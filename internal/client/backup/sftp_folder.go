package backup

import (
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/pkg/sftp"
)

// SFTPFolder is a folder on another host.
type SFTPFolder struct {
	Client *sftp.Client
	Path   string
}

func (f SFTPFolder) path(name string) string { return path.Join(f.Path, name) }

// List implements Folder.
func (f SFTPFolder) List() ([]fs.FileInfo, error) { return f.Client.ReadDir(f.Path) }

// Create implements Folder.
func (f SFTPFolder) Create(name string) (File, error) {
	if err := f.Client.MkdirAll(f.Path); err != nil {
		return nil, err
	}
	file, err := f.Client.Create(f.path(name))
	if err != nil {
		return nil, err
	}
	// Some storage services have no file modes. The content is encrypted in any case.
	_ = file.Chmod(0o600)
	return sftpFile{file}, nil
}

// Open implements Folder.
func (f SFTPFolder) Open(name string) (io.ReadCloser, error) { return f.Client.Open(f.path(name)) }

// Rename implements Folder.
func (f SFTPFolder) Rename(from, to string) error { return f.Client.Rename(f.path(from), f.path(to)) }

// Remove implements Folder.
func (f SFTPFolder) Remove(name string) error { return f.Client.Remove(f.path(name)) }

type sftpFile struct{ *sftp.File }

// Sync does nothing on a server that lacks OpenSSH's extension for it.
func (f sftpFile) Sync() error {
	err := f.File.Sync()
	status, isStatus := errors.AsType[*sftp.StatusError](err)
	if isStatus && status.FxCode() == sftp.ErrSSHFxOpUnsupported {
		return nil
	}
	return err
}
