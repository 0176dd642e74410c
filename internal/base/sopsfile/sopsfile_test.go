package sopsfile

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/testsuite/sopstest"
)

func TestAFileIsDecryptedWhateverItIsCalledAndHoweverItWasSaved(t *testing.T) {
	for format, plain := range map[Format]string{
		YAML:   "a: b\n---\nc: d\n",
		JSON:   "{\n\t\"a\": \"b\"\n}\n",
		Dotenv: "A=b\nB_unencrypted=c\n",
		INI:    "[db]\na = b\n",
		Binary: "a\r\n\xff",
	} {
		clean := sopstest.Encrypt(t, string(format), plain)
		crlf := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
		require.NoError(t, err)

		for _, saved := range [][]byte{clean, crlf, append([]byte("\ufeff"), crlf...), utf16} {
			for _, name := range []string{"secrets", "secrets.yaml.sops", "secrets.env"} {
				assert.Equal(t, format, FormatOf(name, saved))
				got, err := Decrypt(name, saved)
				require.NoError(t, err, format)
				assert.Equal(t, plain, string(got))
			}
		}
	}
}

func TestADotenvFileThatWasEncryptedWithAMarkAndCRLFIsDecrypted(t *testing.T) {
	const plain = "\ufeffA=b\r\nB_unencrypted=c\r\n"
	got, err := Decrypt(".env", sopstest.Encrypt(t, "dotenv", plain))
	require.NoError(t, err)
	assert.Equal(t, plain, string(got))
}

func TestOnlyTheMetadataOfSopsMakesAFileEncrypted(t *testing.T) {
	for content, want := range map[string]bool{
		"":                      false,
		"sops: {enabled: true}": false,
		"sops: true\nexample: |\n  sops:\n    mac: ENC[x]\n  sops_mac=ENC[x]\n": false,
		`["ENC[x]"]`:                            false,
		"- a\n---\nsops:\n  mac: ENC[x]\n":      true,
		`{"a": 1, "sops": {"mac": "ENC[x]"}}`:   true,
		"a: 1\nsops: {\"mac\": \"ENC[x]\"}\r\n": true,
	} {
		assert.Equal(t, want, IsEncrypted([]byte(content)), content)
	}
}

func TestAnErrorNamesTheCureAndDoesNotQuoteTheFile(t *testing.T) {
	foreign, _ := sopstest.EncryptWithNewKey(t, "dotenv", "A=hunter22\n")
	edited := append([]byte("B=hunter22\n"), sopstest.Encrypt(t, "dotenv", "A=b\n")...)

	for content, want := range map[string]string{
		"A=hunter22\n":  "f is not an intact sops file; encrypt it with sops, or see what sops --decrypt says",
		string(foreign): "no key for f is available; give sops one, such as in SOPS_AGE_KEY_FILE",
		string(edited):  "f is not an intact sops file; sops --decrypt --input-type dotenv says why",
	} {
		_, err := Decrypt("f", []byte(content))
		assert.EqualError(t, err, want)
	}
}
