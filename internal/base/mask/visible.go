package mask

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// visibleText returns a text without its escape sequences and control characters, and the offset in raw of each byte
// that is left. ansi.Strip does not serve here, because it gives no offsets.
func visibleText(raw string) (visible string, offsets []int) {
	kept := make([]byte, 0, len(raw))
	for i := 0; i < len(raw); {
		if raw[i] == ansi.ESC {
			i += escapeSequenceLength(raw[i:])
			continue
		}
		if !isInvisibleControl(raw[i]) {
			kept = append(kept, raw[i])
			offsets = append(offsets, i)
		}
		i++
	}
	return string(kept), offsets
}

func isInvisibleControl(octet byte) bool {
	isWhitespace := octet == '\t' || octet == '\n' || octet == '\r'
	return octet == ansi.DEL || octet < ' ' && !isWhitespace
}

// escapeSequenceLength returns the length of the sequence at the start of s, which begins with ESC.
//
// The sequences that carry a string are not left to the library. If their terminator is missing, it skips everything
// up to the next ESC, over any number of lines, and a secret in there would not be searched for.
func escapeSequenceLength(s string) int {
	const introducerLength = 2
	switch {
	case ansi.HasOscPrefix(s):
		// A window title or a link ends at a bell, at another sequence, or with its line.
		payloadLength := strings.IndexAny(s[introducerLength:], "\a\x1b\n")
		return introducerLength + max(payloadLength, 0)
	case ansi.HasDcsPrefix(s), ansi.HasApcPrefix(s), ansi.HasSosPrefix(s), ansi.HasPmPrefix(s):
		return introducerLength
	default:
		_, _, length, _ := ansi.DecodeSequence(s, ansi.NormalState, nil)
		return max(length, 1)
	}
}
