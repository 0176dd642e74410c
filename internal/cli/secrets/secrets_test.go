package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for saved, want := range map[string]string{
		"pw": "pw", "pw\n": "pw", "\ufeffpw\r\n": "pw", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw", " pw ": " pw ", "a\nb\n": "a\nb\n", "caf\xe9": "caf\xe9",
	} {
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		got, err := new(Reader).Read(spec.Secret{Kind: "file", Name: path})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestKeysInDecryptedFiles(t *testing.T) {
	reader := Reader{decrypted: map[string][]byte{"a.yaml": []byte("db: {pin: 0755, tls.key: k}\nlist: [1]"), "a.env": []byte("#c\nA=b=c\\nd\n")}}
	for key, want := range map[string]string{"a.yaml db.pin": "0755", "a.yaml db.tls.key": "k", "a.yaml list": "[1]", "a.env A": "b=c\nd"} {
		name, key, _ := strings.Cut(key, " ")
		got, err := reader.Read(spec.Secret{Kind: "sops", Name: name, Key: key})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := reader.Read(spec.Secret{Kind: "sops", Name: "a.yaml", Key: "db.pim"})
	assert.EqualError(t, err, `a.yaml has no key "db.pim"; did you mean "pin"?`)
}

func TestSopsErrorsQuoteNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plain.env")
	require.NoError(t, os.WriteFile(path, []byte("hunter22\n"), 0o600))
	_, err := new(Reader).Read(spec.Secret{Kind: "sops", Name: path})
	assert.EqualError(t, err, path+" is not an intact sops file; sops --decrypt says why")
}
