package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

// BackupResult is the result of slipway server backup and slipway server restore.
type BackupResult struct {
	File     string `json:"file"`
	StateDir string `json:"state_dir"`
	// Replaced is the folder to which a restore has moved the previous state.
	Replaced string `json:"replaced,omitempty"`

	message string
}

// Write says what was done.
func (r BackupResult) Write(out io.Writer) {
	writeReplaced(out, r.Replaced)
	fmt.Fprintln(out, r.message)
}

// ResetResult is the result of slipway server reset.
type ResetResult struct {
	StateDir string `json:"state_dir"`
	// Replaced is the folder to which the previous state was moved.
	Replaced string `json:"replaced,omitempty"`
}

// Write says what was done, and the next step.
func (r ResetResult) Write(out io.Writer) {
	writeReplaced(out, r.Replaced)
	fmt.Fprintf(out, "%s holds no state. Next, for each cluster: slipway state recover\n", r.StateDir)
}

func writeReplaced(out io.Writer, folder string) {
	if folder != "" {
		fmt.Fprintf(out, "The state that was there is now in %s.\n", folder)
	}
}

// Backup writes the state directory to one file, encrypted to the age public keys or, without any, with a passphrase.
// The server may be running. force allows replacing the file.
func (s Server) Backup(ctx context.Context, path string, publicKeys []string, force bool) error {
	_, err := os.Lstat(path)
	if err == nil && !force {
		return fmt.Errorf("%s exists; name another file, or add --force", path)
	}
	recipients, err := backupRecipients(s.console, path, publicKeys)
	if err != nil {
		return err
	}
	if err := s.writeBackup(ctx, path, recipients); err != nil {
		return err
	}

	return s.console.Print(BackupResult{
		File:     path,
		StateDir: string(s.dir),
		message:  "Wrote " + path + ". Whoever can decrypt it has every cluster's secrets.",
	})
}

// writeBackup writes to a temporary file first, so that an earlier backup is replaced only by a complete one.
func (s Server) writeBackup(ctx context.Context, path string, recipients []age.Recipient) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())

	snapshotDatabase := func(destination string) error {
		if err := embedded.CheckIntegrity(ctx, s.dir.DatabasePath()); err != nil {
			return s.dir.WithRecoverySteps(err)
		}
		return embedded.Snapshot(ctx, s.dir.DatabasePath(), destination)
	}
	writeErr := s.dir.Backup(temporary, snapshotDatabase, recipients...)
	if err := errors.Join(writeErr, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// Restore puts a backup in the state directory. It decrypts that with the age key in keyFile or, without one, with a
// passphrase. force allows moving existing state aside.
func (s Server) Restore(ctx context.Context, path, keyFile string, force bool) error {
	file, err := fileio.Open(path)
	if err != nil {
		return exit.Usage(err)
	}
	defer file.Close()

	_, err = os.Stat(s.dir.DatabasePath())
	if err == nil && !force {
		return fmt.Errorf("%s has state already; choose another with --state-dir, or add --force to move that aside", s.dir)
	}
	identities, err := backupIdentities(s.console, path, keyFile)
	if err != nil {
		return err
	}

	unlock, err := s.lockDatabase(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	checkSchema := func(database string) error { return embedded.CheckSchema(ctx, database) }
	replaced, err := s.dir.Restore(file, checkSchema, identities...)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	return s.console.Print(BackupResult{
		File:     path,
		StateDir: string(s.dir),
		Replaced: replaced,
		message:  "Restored " + string(s.dir) + ". Use the state in one place at a time. Next: slipway plan",
	})
}

// Reset moves the database and the key aside, after asking.
func (s Server) Reset(ctx context.Context) error {
	s.console.Say("This sets aside the state of every cluster in %s. It touches no server.", s.dir)
	if err := s.console.Confirm(ctx, "Set the state aside?"); err != nil {
		return err
	}

	unlock, err := s.lockDatabase(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	replaced, err := s.dir.Reset()
	if err != nil {
		return err
	}
	return s.console.Print(ResetResult{StateDir: string(s.dir), Replaced: replaced})
}

// lockDatabase keeps any server from opening the database until unlock is called.
func (s Server) lockDatabase(ctx context.Context) (unlock func(), err error) {
	unlock, err = session.TryLock(ctx, s.dir, statedir.ServerLock)
	if err != nil {
		return nil, fmt.Errorf("a server has %s open; run slipway server stop first", s.dir)
	}
	return unlock, nil
}
