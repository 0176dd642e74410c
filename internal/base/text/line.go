package text

import (
	"strings"
	"unicode/utf8"
)

const (
	ellipsis = "…"
	// maxQuotedValue is the length up to which a value is worth its room in a message that is too long.
	maxQuotedValue = 80
)

// Line returns s as one printable line that takes at most limit bytes in a JSON string.
//
// An error starts with its subject, and ends with its reason and its cure. So a line that is too long first loses the
// long values that it quotes, and then its middle.
func Line(s string, limit int) string {
	s = strings.Join(strings.Fields(Printable(s)), " ")
	if len(head(s, limit)) < len(s) {
		s = withoutLongValues(s)
	}
	if len(head(s, limit)) == len(s) {
		return s
	}

	room := limit - len(ellipsis)
	return head(s, room-room/3) + ellipsis + tail(s, room/3)
}

// head returns the longest start of s that takes at most limit bytes in a JSON string.
func head(s string, limit int) string {
	for i, r := range s {
		limit -= jsonSize(r)
		if limit < 0 {
			return s[:i]
		}
	}
	return s
}

// tail returns the longest end of s that takes at most limit bytes in a JSON string.
func tail(s string, limit int) string {
	for start := len(s); start > 0; {
		r, width := utf8.DecodeLastRuneInString(s[:start])
		limit -= jsonSize(r)
		if limit < 0 {
			return s[start:]
		}
		start -= width
	}
	return s
}

// withoutLongValues shortens each "Invalid value: VALUE: REASON" and its like. That is how Kubernetes rejects a field,
// and the value may be a whole pod template.
func withoutLongValues(s string) string {
	const marker = " value: "

	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, marker)
		length, hasEnd := valueLength(rest)
		if !found || !hasEnd {
			return out.String() + s
		}

		value := rest[:length]
		if length > maxQuotedValue {
			value = ellipsis
		}
		out.WriteString(before + marker + value)
		s = rest[length:]
	}
}

// valueLength measures the value, in JSON or in Go's syntax, with which s starts.
func valueLength(s string) (length int, hasEnd bool) {
	depth := 0
	isInString := false
	for i := 0; i < len(s); i++ {
		char := s[i]
		switch {
		case isInString && char == '\\':
			i++
		case char == '"':
			isInString = !isInString
		case isInString:
		case depth == 0 && strings.IndexByte(":, ]", char) >= 0:
			return i, true
		case strings.IndexByte("{[(", char) >= 0:
			depth++
		case strings.IndexByte("}])", char) >= 0:
			depth--
		}
	}
	return 0, false
}
