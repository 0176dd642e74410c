package admin

import (
	"errors"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/service/statedir"
)

const passphraseVariable = "SLIPWAY_BACKUP_PASSPHRASE" //nolint:gosec // This is a variable's name.

// backupRecipients returns what to encrypt a backup to: the public keys or, if there are none, a passphrase.
func backupRecipients(c *console.Console, path string, publicKeys []string) ([]age.Recipient, error) {
	if len(publicKeys) > 0 {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(publicKeys, "\n")))
		if err != nil {
			return nil, exit.Usagef("--recipient takes an age public key, which starts with age1")
		}
		return recipients, nil
	}

	passphrase, wasTyped, err := readPassphrase(c, path, "--recipient")
	if err != nil {
		return nil, err
	}
	if wasTyped {
		repeated, _ := c.AskPassphrase(path + ", again") // No answer differs from the first one too.
		if repeated != passphrase {
			return nil, errors.New("the two passphrases differ")
		}
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

// backupIdentities returns what to decrypt a backup with: the keys in keyFile or, if that is empty, a passphrase.
func backupIdentities(c *console.Console, path, keyFile string) ([]age.Identity, error) {
	if keyFile != "" {
		key, err := statedir.ReadKey(keyFile)
		if err != nil {
			return nil, err
		}
		return key.Identities(), nil
	}

	passphrase, _, err := readPassphrase(c, path, "--identity")
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}

// readPassphrase reads a backup's passphrase from the environment, or else from the terminal. keyFlag is the flag that
// the operator could give instead.
func readPassphrase(c *console.Console, path, keyFlag string) (passphrase string, wasTyped bool, err error) {
	passphrase = os.Getenv(passphraseVariable)
	if passphrase != "" {
		return passphrase, false, nil
	}
	if !c.IsInteractive() {
		return "", false, exit.Usagef("a backup is encrypted; set %s, or give %s", passphraseVariable, keyFlag)
	}
	passphrase, err = c.AskPassphrase(path)
	return passphrase, true, err
}
