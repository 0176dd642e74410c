package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/statedir"
)

const passphraseVariable = "SLIPWAY_BACKUP_PASSPHRASE" //nolint:gosec // A name, not a value.

// backupPassphrase asks twice for a new one.
func (a *app) backupPassphrase(file, otherwise string, isNew bool) (string, error) {
	if passphrase := os.Getenv(passphraseVariable); passphrase != "" {
		return passphrase, nil
	}
	if !a.interactive() {
		return "", usagef("a backup is encrypted; set %s, or give %s", passphraseVariable, otherwise)
	}
	passphrase, err := a.askPassphrase(file)
	if err == nil && isNew {
		again, _ := a.askPassphrase(file + ", again")
		if again != passphrase {
			err = errors.New("the two passphrases differ")
		}
	}
	return passphrase, err
}

func (a *app) backupRecipients(file string, keys []string) ([]age.Recipient, error) {
	if len(keys) > 0 {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
		if err != nil {
			return nil, usagef("--recipient takes an age public key, which starts with age1")
		}
		return recipients, nil
	}
	passphrase, err := a.backupPassphrase(file, "--recipient", true)
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func (a *app) serverBackupCommand() *cobra.Command {
	var keys []string
	var force bool
	command := a.embeddedCommand("backup FILE", "Write all state, with its keys, to one encrypted file; the server may be running", cobra.ExactArgs(1), func(ctx context.Context, dir statedir.Dir, args []string) error {
		if _, err := os.Lstat(args[0]); err == nil && !force {
			return fmt.Errorf("%s exists; name another file, or add --force", args[0])
		}
		recipients, err := a.backupRecipients(args[0], keys)
		if err != nil {
			return err
		}
		// An earlier backup is replaced only by a whole one.
		draft, err := os.CreateTemp(filepath.Dir(args[0]), filepath.Base(args[0])+".*")
		if err != nil {
			return err
		}
		defer os.Remove(draft.Name())
		snapshot := func(to string) error {
			if err := embedded.CheckIntegrity(ctx, dir.DatabasePath()); err != nil {
				return dir.WithRecoverySteps(err)
			}
			return embedded.Snapshot(ctx, dir.DatabasePath(), to)
		}
		err = dir.Backup(draft, snapshot, recipients...)
		if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
			return err
		}
		if err := os.Rename(draft.Name(), args[0]); err != nil {
			return err
		}
		return a.print(stateCopy{File: args[0], StateDir: string(dir), message: "Wrote " + args[0] + ". Whoever opens it has every cluster's secrets."})
	})
	command.Flags().StringArrayVar(&keys, "recipient", nil, "encrypt to this age public `key`, and not with a passphrase; can be repeated")
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

func (a *app) backupIdentities(file, keyFile string) ([]age.Identity, error) {
	if keyFile != "" {
		key, err := statedir.ReadKey(keyFile)
		return key.Identities(), err
	}
	passphrase, err := a.backupPassphrase(file, "--identity", false)
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}

func (a *app) serverRestoreCommand() *cobra.Command {
	var keyFile string
	var force bool
	command := a.embeddedCommand("restore FILE", "Put a backup in the state directory", cobra.ExactArgs(1), func(ctx context.Context, dir statedir.Dir, args []string) error {
		file, err := fileio.Open(args[0])
		if err != nil {
			return usageError{err}
		}
		defer file.Close()
		if _, err := os.Stat(dir.DatabasePath()); err == nil && !force {
			return fmt.Errorf("%s has state already; choose another with --state-dir, or add --force to move that aside", dir)
		}
		identities, err := a.backupIdentities(args[0], keyFile)
		if err != nil {
			return err
		}
		release, err := holdState(ctx, dir)
		if err != nil {
			return err
		}
		defer release()
		done := stateCopy{File: args[0], StateDir: string(dir), message: "Restored " + string(dir) + ". Use the state in one place at a time. Next: slipway plan"}
		done.Replaced, err = dir.Restore(file, func(database string) error { return embedded.CheckSchema(ctx, database) }, identities...)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return a.print(done)
	})
	command.Flags().StringVar(&keyFile, "identity", "", "open it with the age key in this `file`, and not with a passphrase")
	command.Flags().BoolVar(&force, "force", false, "move any state that is there to a folder of its own")
	return command
}

type stateCopy struct {
	File     string `json:"file"`
	StateDir string `json:"state_dir"`
	Replaced string `json:"replaced,omitempty"`
	message  string
}

func (s stateCopy) Write(out io.Writer) {
	if s.Replaced != "" {
		fmt.Fprintf(out, "The state that was there is now in %s.\n", s.Replaced)
	}
	fmt.Fprintln(out, s.message)
}
