// Package sopstest encrypts files for tests, as the sops command does.
package sopstest

import (
	"os"
	"testing"

	"filippo.io/age"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/cmd/sops/common"
	"github.com/getsops/sops/v3/cmd/sops/formats"
	"github.com/getsops/sops/v3/config"
	"github.com/stretchr/testify/require"
)

// Encrypt is EncryptWithNewKey for a test that decrypts in its own process. It adds the key to SOPS_AGE_KEY, so the
// test cannot be parallel.
func Encrypt(t testing.TB, format, plain string) []byte {
	t.Helper()
	encrypted, key := EncryptWithNewKey(t, format, plain)
	t.Setenv(sopsage.SopsAgeKeyEnv, key+"\n"+os.Getenv(sopsage.SopsAgeKeyEnv))
	return encrypted
}

// EncryptWithNewKey encrypts plain, whose format is yaml, json, dotenv, ini or binary. It also returns the age key.
func EncryptWithNewKey(t testing.TB, format, plain string) (encrypted []byte, key string) {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	recipient, err := sopsage.MasterKeyFromRecipient(identity.Recipient().String())
	require.NoError(t, err)

	store := common.StoreForFormat(formats.FormatFromString(format), config.NewStoresConfig())
	branches, err := store.LoadPlainFile([]byte(plain))
	require.NoError(t, err)
	tree := sops.Tree{
		Branches: branches,
		Metadata: sops.Metadata{
			KeyGroups:         []sops.KeyGroup{{recipient}},
			Version:           "3.13.2",
			UnencryptedSuffix: "_unencrypted",
		},
	}
	dataKey, errs := tree.GenerateDataKey()
	require.Empty(t, errs)
	require.NoError(t, common.EncryptTree(common.EncryptTreeOpts{Tree: &tree, Cipher: aes.NewCipher(), DataKey: dataKey}))

	encrypted, err = store.EmitEncryptedFile(tree)
	require.NoError(t, err)
	return encrypted, identity.String()
}
