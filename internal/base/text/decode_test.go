package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecodeGoesByTheByteOrderMark(t *testing.T) {
	for name, test := range map[string]struct{ file, want string }{
		"empty":                            {"", ""},
		"one byte":                         {"a", "a"},
		"UTF-8":                            {"é🚢", "é🚢"},
		"UTF-8 with a mark":                {"\ufeffé🚢", "é🚢"},
		"UTF-8 with two marks":             {"\ufeff\ufeffa", "a"},
		"UTF-16LE":                         {"\xff\xfe\xe9\x00\x3d\xd8\xa2\xde", "é🚢"},
		"UTF-16BE":                         {"\xfe\xff\x00\xe9\xd8\x3d\xde\xa2", "é🚢"},
		"only a mark":                      {"\xff\xfe", ""},
		"Latin-1 is kept":                  {"caf\xe9", "caf\xe9"},
		"Latin-1 after a mark is kept":     {"\ufeffcaf\xe9", "caf\xe9"},
		"a binary payload is kept":         {"#!/bin/sh\nexit\n\x00\x8b", "#!/bin/sh\nexit\n\x00\x8b"},
		"a replacement character in UTF-8": {"a\ufffd", "a\ufffd"},
	} {
		t.Run(name, func(t *testing.T) {
			decoded, err := Decode([]byte(test.file))
			require.NoError(t, err)
			assert.Equal(t, test.want, string(decoded))
		})
	}
}

func TestDecodeRefusesWhatItWouldMisread(t *testing.T) {
	for name, file := range map[string]string{
		"UTF-16LE without a mark":      "a\x00b\x00",
		"UTF-16BE without a mark":      "\x00a\x00b",
		"UTF-32LE":                     "\xff\xfe\x00\x00a\x00\x00\x00",
		"UTF-32BE":                     "\x00\x00\xfe\xff\x00\x00\x00a",
		"UTF-32LE without a mark":      "a\x00\x00\x00",
		"UTF-16 with a lone surrogate": "\xff\xfea\x00\x00\xd8b\x00",
		"UTF-16 that is truncated":     "\xff\xfea\x00b",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Decode([]byte(file))
			assert.ErrorIs(t, err, ErrEncoding)
		})
	}
}

func TestNormalizeNewlines(t *testing.T) {
	assert.Equal(t, "a\nb\nc\n\nd", string(NormalizeNewlines([]byte("a\r\nb\rc\n\r\nd"))))
}

func TestFileValueTrimsOnlyASingleLine(t *testing.T) {
	for content, want := range map[string]string{
		"pw":     "pw",
		"pw\n":   "pw",
		"pw\r\n": "pw",
		" pw \n": " pw ",
		"a\nb\n": "a\nb\n",
	} {
		assert.Equal(t, want, FileValue(content), "%q", content)
	}
}
