package text

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Printable removes escape sequences and control characters, so that a host's output cannot control the operator's
// terminal. Tabs and newlines stay, a carriage return starts a new line, and each invalid byte becomes U+FFFD.
func Printable(s string) string {
	// The conversion to runes replaces invalid bytes, some of which ansi.Strip would take for the start of a sequence.
	valid := string(bytes.Runes(NormalizeNewlines([]byte(s))))

	// Each line is stripped separately, so that a sequence that never ends cannot hide the lines after it.
	lines := strings.Split(valid, "\n")
	for i, line := range lines {
		lines[i] = strings.Map(dropControl, ansi.Strip(line))
	}
	return strings.Join(lines, "\n")
}

func dropControl(r rune) rune {
	if r != '\t' && unicode.IsControl(r) {
		return -1
	}
	return r
}

// Tail returns the last lines of s in printable form, taking at most limit bytes in a JSON string.
// The result starts in the middle of a line only if the last line alone is over the limit.
func Tail(s string, lines, limit int) string {
	s = strings.TrimRight(Printable(s), "\n")

	// Walking backwards, start is the first byte that fits, and lineStart the start of the first whole line that does.
	start := len(s)
	lineStart := len(s)
	for start > 0 && lines > 0 {
		r, width := utf8.DecodeLastRuneInString(s[:start])
		limit -= jsonSize(r)
		if limit < 0 {
			break
		}
		if r == '\n' {
			lines--
			lineStart = start
		}
		start -= width
	}

	isTruncated := start > 0 || lines == 0
	if isTruncated && lineStart < len(s) {
		return s[lineStart:]
	}
	return s[start:]
}

// jsonSize returns how many bytes encoding/json writes for a printable rune.
func jsonSize(r rune) int {
	switch r {
	case '<', '>', '&', '\u2028', '\u2029':
		return len(`\u003c`)
	case '"', '\\', '\n', '\t':
		return len(`\n`)
	}
	return utf8.RuneLen(r)
}
