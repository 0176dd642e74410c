package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec/source"
)

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	for _, c := range []struct{ name, saved, want string }{
		{"without a line ending", "pw", "pw"},
		{"with a line ending", "pw\n", "pw"},
		{"by Notepad", "\ufeffpw\r\n", "pw"},
		{"by PowerShell", "\xff\xfep\x00w\x00\r\x00\n\x00", "pw"},
		{"with spaces", " pw ", " pw "},
		{"with several lines", "a\nb\n", "a\nb\n"},
		{"in Latin-1", "caf\xe9", "caf\xe9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := new(Reader).Read(source.Secret{Kind: source.FromFile, Name: writeFile(t, "secret", c.saved)})
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAFileThatCannotBeAVariableIsRefused(t *testing.T) {
	for _, c := range []struct{ name, saved, want string }{
		{"UTF-16 without a mark", "p\x00w\x00", "save it as UTF-8"},
		{"UTF-32", "\xff\xfe\x00\x00p\x00\x00\x00", "save it as UTF-8"},
		{"a NUL", "pass\x00word", "holds a NUL character"},
		{"too large", strings.Repeat("x", 64<<10+1), "over the limit of 64 KiB"},
		{"far too large", strings.Repeat("x", 1<<20), "over the limit of 64 KiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := new(Reader).Read(source.Secret{Kind: source.FromFile, Name: writeFile(t, "secret", c.saved)})
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestAKeyPicksOneValueOfASopsFile(t *testing.T) {
	reader := Reader{decrypted: map[string][]byte{
		"a.yaml": []byte("db: {pin: 0755, tls.key: k}\nlist: [1]"),
		"a.env":  []byte("#c\nA=b=c\\nd\n"),
	}}
	for _, c := range []struct{ file, key, want string }{
		{"a.yaml", "db.pin", "0755"},
		{"a.yaml", "db.tls.key", "k"},
		{"a.yaml", "list", "[1]"},
		{"a.env", "A", "b=c\nd"},
	} {
		got, err := reader.Read(source.Secret{Kind: source.FromSops, Name: c.file, Key: c.key})
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}

	_, err := reader.Read(source.Secret{Kind: source.FromSops, Name: "a.yaml", Key: "db.pim"})
	assert.EqualError(t, err, `a.yaml has no key "db.pim"; did you mean "pin"?`)
}

func TestAnErrorOfSopsDoesNotQuoteTheFile(t *testing.T) {
	path := writeFile(t, "plain.env", "hunter22\n")
	_, err := new(Reader).Read(source.Secret{Kind: source.FromSops, Name: path})
	assert.EqualError(t, err, path+" is not an intact sops file; sops --decrypt says why")
}
