// Package statedir manages the state directory. That folder holds the embedded Temporal's database, the key to which
// secrets are sealed, and the locks and files through which the processes that share it find each other.
//
// Start with Open. The names of the files are a stored format.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
)

// These are the files in a state directory, apart from the locks.
const (
	formatFile   = "format"
	databaseFile = "temporal.db"
	walFile      = databaseFile + "-wal"
	shmFile      = databaseFile + "-shm"
	keyFile      = "key.txt"
	// checkedKeyFile has the public half of the key that was last found to match the database.
	checkedKeyFile  = "key.txt.checked"
	certificateFile = "tls.pem"
	endpointFile    = "server.json"
	daemonPIDFile   = "server.pid"
	logFile         = "server.log"
	localTasksDir   = "local"
	sudoRefusalsDir = "sudo-refusals"
)

// currentFormat is the content of formatFile, which is the version of the folder's layout.
const currentFormat = "1\n"

// maxLogBytes is the size above which the log is rotated when it is opened.
const maxLogBytes = 10 << 20

// Dir is the absolute path of a state directory.
type Dir string

// Open creates the directory if necessary, closes it to other users, and checks that this build knows its format.
func Open(path string) (Dir, error) {
	dir, err := prepare(path)
	if err != nil {
		return "", fmt.Errorf("state directory: %w; set SLIPWAY_STATE_DIR to a folder that you can write to", err)
	}
	return dir, nil
}

func prepare(path string) (Dir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(absolute, 0o700); err != nil {
		return "", err
	}
	dir := Dir(absolute)
	if err := dir.restrictPermissions(); err != nil {
		return "", err
	}
	return dir, dir.checkFormat()
}

// restrictPermissions leaves alone a folder that also serves other purposes, such as /tmp. Each of Slipway's files is
// private in any case.
func (d Dir) restrictPermissions() error {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !isExpectedEntry(entry.Name()) {
			return nil
		}
	}
	return os.Chmod(string(d), 0o700) //nolint:gosec // A folder needs its execute bit.
}

// isExpectedEntry reports whether a folder that only Slipway uses may have an entry of this name.
func isExpectedEntry(name string) bool {
	patterns := []string{
		formatFile + "*", keyFile + "*", databaseFile + "*", certificateFile + "*", localTasksDir,
		"server.*", "replaced-*", "restoring-*", "*.lock",
		"lost+found", // The folder may be the root of a volume.
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name) // The patterns are valid.
		return matched
	})
}

func (d Dir) checkFormat() error {
	format, err := d.readOrCreate(formatFile, func() ([]byte, error) { return []byte(currentFormat), nil })
	if err != nil {
		return err
	}
	if string(format) == currentFormat {
		return nil
	}
	if _, err := strconv.Atoi(strings.TrimSpace(string(format))); err != nil {
		return fmt.Errorf("%s is damaged; delete it, and it is written anew", d.path(formatFile))
	}
	return fmt.Errorf("%s was written by a newer Slipway (format %q); upgrade this one", d, format)
}

// DatabasePath returns the path of Temporal's SQLite file.
func (d Dir) DatabasePath() string { return d.path(databaseFile) }

// LocalTasksPath returns the folder for the attempts of tasks that run on the worker itself.
func (d Dir) LocalTasksPath() string { return d.path(localTasksDir) }

// SudoRefusalsPath returns the folder in which workers note that sudo has refused a password.
func (d Dir) SudoRefusalsPath() string { return d.path(sudoRefusalsDir) }

// LogPath returns the path of the log that the embedded server and its workers write.
func (d Dir) LogPath() string { return d.path(logFile) }

// OpenLog opens the log for appending. A log that has grown large is renamed first.
func (d Dir) OpenLog() (*os.File, error) {
	info, err := os.Stat(d.LogPath())
	if err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(d.LogPath(), d.LogPath()+".old") // Another process may have renamed it already.
	}
	return os.OpenFile(d.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// CheckFreeSpace returns an error if nothing can be written to the directory. A full disk needs this check of its own,
// since the server cannot write the reason for its failure to the log.
func (d Dir) CheckFreeSpace() error {
	discard := func(_, _ string) error { return nil }
	if err := d.writeTemporary("server.room", make([]byte, 64<<10), discard); err != nil {
		return fmt.Errorf("%w; make room for the state directory, and nothing is lost", err)
	}
	return nil
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return err == nil
}

// read returns the content of one of the directory's small files.
func (d Dir) read(name string) ([]byte, error) {
	return fileio.ReadRegular(d.path(name), fileio.MaxKeyBytes)
}

// readOrCreate returns a file's content, and creates the file if it is missing. Processes that race to create it all
// get the content of the winner, because a hard link, unlike a rename, never replaces a file.
func (d Dir) readOrCreate(name string, generate func() ([]byte, error)) ([]byte, error) {
	existing, err := d.read(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return existing, err
	}

	content, err := generate()
	if err != nil {
		return nil, err
	}
	err = d.writeTemporary(name, content, os.Link)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.read(name)
}

// write replaces a file atomically, so that a crash never leaves half of it.
func (d Dir) write(name string, content []byte) error {
	return d.writeTemporary(name, content, os.Rename)
}

// writeTemporary writes a temporary file to disk, and then calls commit to give it its name.
func (d Dir) writeTemporary(name string, content []byte, commit func(temporary, final string) error) error {
	file, err := os.CreateTemp(string(d), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := syncAndClose(file); err != nil {
		return err
	}
	return commit(file.Name(), d.path(name))
}

func syncAndClose(file *os.File) error {
	if err := file.Sync(); err != nil {
		return err
	}
	return file.Close()
}
