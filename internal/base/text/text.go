// Package text makes text fit to store, show or hand to a shell.
package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Count returns "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// List joins names, and cuts a long list short.
func List(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:shown], ", ") + " and " + strconv.Itoa(len(names)-shown) + " more"
}

// ShellQuote returns a POSIX shell word that stands for exactly s.
func ShellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Line returns s as one printable line that takes at most limit bytes in JSON.
func Line(s string, limit int) string {
	s = strings.Join(strings.Fields(Printable(s)), " ")
	size := 0
	for i, r := range s {
		size += jsonSize(r)
		if size > limit-len("…") {
			return s[:i] + "…"
		}
	}
	return s
}

// Tail returns the printable end of s, in at most limit bytes of JSON and from the start of a line if it can.
func Tail(s string, lines, limit int) string {
	s = strings.TrimRight(Printable(s), "\n")
	start, lineStart := len(s), len(s)
	for start > 0 && lines > 0 {
		r, width := utf8.DecodeLastRuneInString(s[:start])
		limit -= jsonSize(r)
		if limit < 0 {
			break
		}
		if r == '\n' {
			lines, lineStart = lines-1, start
		}
		start -= width
	}
	if (start > 0 || lines == 0) && lineStart < len(s) {
		return s[lineStart:]
	}
	return s[start:]
}

func jsonSize(r rune) int {
	switch r {
	case '<', '>', '&', '\u2028', '\u2029':
		return len(`\u003c`)
	case '"', '\\', '\n', '\t':
		return len(`\n`)
	}
	return utf8.RuneLen(r)
}

// Printable drops escape sequences and control characters, so that a host's output cannot
// steer the operator's terminal. A carriage return starts a new line.
func Printable(s string) string {
	var out strings.Builder
	inSequence := false
	s = strings.ReplaceAll(s, "\r\n", "\n")
	for i, r := range s {
		switch {
		case r == '\n' || r == '\r':
			inSequence = false
			out.WriteByte('\n')
		case r == '\x1b':
			inSequence = strings.HasPrefix(s[i+1:], "[")
		case inSequence:
			inSequence = r < '@' || r == '['
		case r == '\t' || !unicode.IsControl(r):
			out.WriteRune(r)
		}
	}
	return out.String()
}

// FileValue reads a file as one value. A single line loses its line break, as it would in $(...);
// anything longer stays byte for byte.
func FileValue(content string) string {
	line, ended := strings.CutSuffix(content, "\n")
	if ended && !strings.Contains(line, "\n") {
		return strings.TrimSuffix(line, "\r")
	}
	return content
}
