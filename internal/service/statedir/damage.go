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

// DatabaseError says that a file is not a whole database of Temporal's.
type DatabaseError struct{ Database, Reason string }

func (e *DatabaseError) Error() string {
	return fmt.Sprintf("the database %s is damaged: %s", e.Database, e.Reason)
}

// WithRecoverySteps adds the way back to a *DatabaseError, and returns any other error as it is.
func (d Dir) WithRecoverySteps(err error) error {
	damage, damaged := errors.AsType[*DatabaseError](err)
	if damaged {
		return d.damaged(damage.Error())
	}
	return err
}

// DamageError says that the state cannot be used, and how to get one that can.
type DamageError struct{ Message string }

func (e *DamageError) Error() string { return e.Message }

// damaged returns the error for a state that cannot be used: the fault, and the commands that lead back.
func (d Dir) damaged(fault string) error {
	var message strings.Builder
	command := func(words string) {
		fmt.Fprintf(&message, "\n  slipway %s --state-dir %s", words, text.ShellQuote(string(d)))
	}
	message.WriteString(fault + ".")
	resident := d.DaemonPID()
	if resident != 0 && resident != os.Getpid() {
		message.WriteString("\nUnless the file can be put back, first stop the server:")
		command("server stop")
	}
	message.WriteString("\nTo go on from a backup:")
	command("server restore BACKUP --force")
	message.WriteString("\nWith no backup, set this state aside, and then recover each cluster from its hosts, in the folder of its spec:")
	command("server reset --yes")
	command("state recover --yes")
	return &DamageError{Message: message.String()}
}

// CheckFiles returns an error if the directory has been used, and has lost its database or its key. It makes neither.
func (d Dir) CheckFiles() error {
	info, err := os.Stat(d.DatabasePath())
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && d.hasServed():
		return d.damaged("the database " + d.DatabasePath() + " is missing, although this state directory has been used")
	case missing:
		return nil
	case err != nil:
		return err
	// SQLite would take it for a new database, and delete the log beside it.
	case info.Size() == 0 || !info.Mode().IsRegular():
		return d.WithRecoverySteps(&DatabaseError{Database: d.DatabasePath(), Reason: "it is empty"})
	}
	_, err = d.Key()
	return err
}

// hasServed reports whether there are traces of a database.
func (d Dir) hasServed() bool { return d.ReadEndpoint().Port != 0 || d.has("temporal.db-wal") }

func (d Dir) has(name string) bool {
	_, err := os.Lstat(d.path(name))
	return err == nil
}

// MoveAside moves the database and the key to a new folder, and returns that, or "" if there are none.
// The caller holds the Server lock.
func (d Dir) MoveAside() (folder string, err error) {
	// The database goes first, so that a crash leaves none beside the wrong key.
	for _, name := range []string{"temporal.db", "temporal.db-wal", "temporal.db-shm", keyFile, checkedKeyFile} {
		if !d.has(name) {
			continue
		}
		if folder == "" {
			folder, err = os.MkdirTemp(string(d), "replaced-"+time.Now().UTC().Format("20060102T150405Z")+"-")
			if err != nil {
				return "", err
			}
		}
		if err := os.Rename(d.path(name), filepath.Join(folder, name)); err != nil {
			return folder, err
		}
	}
	return folder, nil
}

// Reset is SetAside, after which the directory counts as one that has never been used.
func (d Dir) Reset() (folder string, err error) {
	folder, err = d.MoveAside()
	if err != nil {
		return folder, err
	}
	return folder, d.WriteEndpoint(Endpoint{})
}
