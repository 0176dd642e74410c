package text

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// ErrEncoding is the error of Decode. Callers put the file's name and a colon in front of it.
var ErrEncoding = errors.New("it is neither UTF-8 nor valid UTF-16 with a byte-order mark; save it as UTF-8")

// Decode returns the content of a text file as UTF-8 without a byte-order mark. Only the mark chooses the encoding.
//
// A file that has no UTF-16 mark keeps all its other bytes, also those that are not valid UTF-8, because a password
// may be in Latin-1 and a script may end in a binary payload. A caller that needs valid UTF-8 checks for that.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, ErrEncoding
	}

	// No text starts with a NUL in its first two bytes, but UTF-32 and UTF-16 without a mark do.
	startsWithNUL := bytes.IndexByte(decoded[:min(2, len(decoded))], 0) >= 0
	// The UTF-16 decoder reports damage only by writing a replacement character.
	wasConverted := !bytes.HasSuffix(data, decoded)
	isDamaged := wasConverted && bytes.ContainsRune(decoded, utf8.RuneError)
	if startsWithNUL || isDamaged {
		return nil, ErrEncoding
	}

	// A tool that adds a mark to a file that has one leaves two.
	return bytes.TrimLeft(decoded, byteOrderMark), nil
}

// NormalizeNewlines replaces each CRLF, and each CR that stands alone, with LF.
func NormalizeNewlines(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

// FileValue returns a file's content as one value, such as a password. A single line loses its line ending, as it
// would in the shell's $(...). Content of several lines is returned unchanged.
func FileValue(content string) string {
	line, hasNewline := strings.CutSuffix(content, "\n")
	if !hasNewline || strings.Contains(line, "\n") {
		return content
	}
	return strings.TrimSuffix(line, "\r")
}
