package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// DatabaseError says that a file is not an intact Temporal database. The file may be one from a backup, so the error
// gives no advice. Dir.WithRecoverySteps adds it for the directory's own database.
type DatabaseError struct {
	Database string
	Reason   string
}

func (e *DatabaseError) Error() string {
	return fmt.Sprintf("the database %s is damaged: %s", e.Database, e.Reason)
}

// DamageError says that a state directory cannot be used. Its message ends with the commands that recover from that.
type DamageError struct {
	Message string
}

func (e *DamageError) Error() string { return e.Message }

// WithRecoverySteps turns a *DatabaseError into a *DamageError. It returns any other error unchanged.
func (d Dir) WithRecoverySteps(err error) error {
	databaseErr, isDamaged := errors.AsType[*DatabaseError](err)
	if isDamaged {
		return d.damageError(databaseErr.Error())
	}
	return err
}

func (d Dir) damageError(problem string) error {
	command := func(arguments string) string {
		return fmt.Sprintf("  slipway %s --state-dir %s", arguments, text.ShellQuote(string(d)))
	}

	lines := []string{problem + "."}
	daemon := d.DaemonPID()
	if daemon != 0 && daemon != os.Getpid() {
		lines = append(lines, "Unless the file can be put back, first stop the server:", command("server stop"))
	}
	lines = append(lines,
		"To go on from a backup:",
		command("server restore BACKUP --force"),
		"With no backup, set this state aside, and then recover each cluster from its hosts, in the folder of its spec:",
		command("server reset --yes"),
		command("state recover --yes"),
	)
	return &DamageError{Message: strings.Join(lines, "\n")}
}

// CheckFiles returns an error if a directory that has been used has lost its database or its key. It creates neither.
func (d Dir) CheckFiles() error {
	info, err := os.Stat(d.DatabasePath())
	if errors.Is(err, fs.ErrNotExist) {
		if !d.hasBeenUsed() {
			return nil
		}
		problem := "the database " + d.DatabasePath() + " is missing, although this state directory has been used"
		return d.damageError(problem)
	}
	if err != nil {
		return err
	}

	// SQLite would treat an empty file as a new database, and delete the write-ahead log beside it.
	if info.Size() == 0 || !info.Mode().IsRegular() {
		return d.WithRecoverySteps(&DatabaseError{Database: d.DatabasePath(), Reason: "it is empty"})
	}
	_, err = d.Key()
	return err
}

// hasBeenUsed reports whether a server has left signs of having run here.
func (d Dir) hasBeenUsed() bool {
	return d.ReadEndpoint().Port != 0 || d.has(walFile)
}

// MoveAside moves the database and the key into a new subfolder. It returns the path of that folder, or "" if there
// was nothing to move. The caller must hold ServerLock.
func (d Dir) MoveAside() (string, error) {
	var names []string
	// The database moves first, so that a crash cannot leave it here without its key.
	for _, name := range []string{databaseFile, walFile, shmFile, keyFile, checkedKeyFile} {
		if d.has(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "", nil
	}

	timestamp := time.Now().UTC().Format("20060102T150405Z")
	folder, err := os.MkdirTemp(string(d), "replaced-"+timestamp+"-")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := os.Rename(d.path(name), filepath.Join(folder, name)); err != nil {
			return folder, err
		}
	}
	return folder, nil
}

// Reset does what MoveAside does, and then makes the directory count as one that has never been used.
func (d Dir) Reset() (string, error) {
	folder, err := d.MoveAside()
	if err != nil {
		return folder, err
	}
	return folder, d.WriteEndpoint(Endpoint{})
}
