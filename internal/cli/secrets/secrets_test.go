package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/spec/source"
	"github.com/slipway/slipway/testsuite/sopstest"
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

// sopsCase is a file that sops has encrypted in the format as, and a reference to it.
type sopsCase struct{ file, as, plain, format, key, want string }

func (c sopsCase) read(t *testing.T) (string, error) {
	t.Helper()
	path := writeFile(t, c.file, string(sopstest.Encrypt(t, c.as, c.plain)))
	return new(Reader).Read(source.Secret{Kind: source.FromSops, Name: path, Key: c.key, Format: c.format})
}

func TestASopsFileIsReadWhateverItIsCalled(t *testing.T) {
	for name, c := range map[string]sopsCase{
		"a key with dots":            {"a.yaml", "yaml", "db: {tls.key: k}", "", "db.tls.key", "k"},
		"a list":                     {"a.yaml.sops", "yaml", "list: [1]", "", "list", "[1]"},
		"JSON without an extension":  {"a", "json", `{"a": "b"}`, "", "a", "b"},
		"dotenv":                     {".env.production", "dotenv", "#c\nA=b=c\\nd\n", "", "A", "b=c\nd"},
		"dotenv from Notepad":        {"a.env.enc", "dotenv", "\ufeffA=b\r\n", "dotenv", "A", "b"},
		"a section of INI":           {"a.conf", "ini", "[db]\n; c\na = b\n", "", "db.a", "b"},
		"a section with dots":        {"a.ini", "ini", "[db]\na = b\n[db.copy]\na = c\n", "", "db.copy.a", "c"},
		"INI above any section":      {"a.ini", "ini", "a = b\n[db]\n", "", "a", "b"},
		"binary":                     {"a.pem", "binary", "a\nb\n", "", "", "a\nb\n"},
		"binary that the name tells": {".env.production", "binary", "A=b\r\n", "", "A", "b"},
		"binary that format tells":   {"a", "binary", "db: {pin: 0755}", "yaml", "db.pin", "0755"},
		"a key of JSON as binary":    {"a.json", "binary", `{"a": "b"}`, "", "a", "b"},
		"all of JSON as binary":      {"a.json", "binary", `{"a": "b"}`, "binary", "", `{"a": "b"}`},
		"the only key is data":       {"a.enc", "json", `{"data": "b"}`, "", "data", "b"},
		"all of JSON with only data": {"a.json", "json", `{"data": "b"}`, "", "", "{\n\t\"data\": \"b\"\n}\n"},
		"the same, told by format":   {"a", "json", `{"data": "b"}`, "json", "", "{\n\t\"data\": \"b\"\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.read(t)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAReferenceThatDoesNotFitItsSopsFileIsRefused(t *testing.T) {
	for name, c := range map[string]sopsCase{
		"a misspelled key": {"a", "yaml", "db: {pin: hunter22}", "", "db.pim", `no key "db.pim"; did you mean "pin"?`},
		"a key of binary":  {"a", "binary", "A=hunter22", "", "A", "add format: with yaml, json, dotenv or ini"},
		"a wrong format":   {"a", "dotenv", "A=hunter22", "yaml", "A", "as dotenv, and not as yaml; correct format"},
		"a line as a key":  {"a", "binary", "hunter22==\n", "dotenv", "A", `has no key "A"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.read(t)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "hunter22")
		})
	}
}
