package mask

import (
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// role is what a byte is to the secrets in a text.
type role byte

const (
	outside role = iota
	first
	inside
)

// Apply returns text with the secrets hidden, also those that colours or control characters run through.
func (m Masks) Apply(raw string) string {
	hidden := m.hide(raw)
	// Whoever shows the text may strip it, and must not put a secret together by that.
	printable := text.Printable(hidden)
	if printable == hidden {
		return hidden
	}
	again := m.hide(printable)
	if again != printable {
		return again
	}
	return hidden
}

// FoundIn reports whether text holds a secret.
func (m Masks) FoundIn(raw string) bool { return m.Apply(raw) != raw }

// Line is text.Line with the secrets hidden, also those that joining words brings about.
func (m Masks) Line(raw string, limit int) string {
	joined := strings.Join(strings.Fields(text.Printable(m.Apply(raw))), " ")
	return text.Line(m.hide(joined), limit)
}

// DropPartialFirstLine returns the part of a log that can be masked, given that its start was cut off.
// The first line may begin with the end of a secret, which no mask fits.
func (m Masks) DropPartialFirstLine(cut string) string {
	if len(m) == 0 {
		return cut
	}
	_, rest, _ := strings.Cut(cut, "\n")
	return rest
}

// PageEnd returns how much of a page can be masked without knowing what follows it.
// That is more than nothing, unless the page is hardly longer than a secret.
func (m Masks) PageEnd(page string) int {
	if len(m) == 0 {
		return len(page)
	}
	lineEnd := strings.LastIndexByte(page, '\n')
	if lineEnd >= 0 {
		return lineEnd + 1
	}
	_, offsets := visible(page)
	if len(offsets) <= len(m[0]) {
		return 0
	}
	end := offsets[len(offsets)-len(m[0])]
	roles := m.find(page)
	for roles[end] == inside {
		end--
	}
	return end
}

// hide puts stars in the place of each secret. Secrets that overlap are hidden together.
func (m Masks) hide(raw string) string {
	if len(m) == 0 {
		return raw
	}
	var out strings.Builder
	for i, role := range m.find(raw) {
		switch role {
		case outside:
			out.WriteByte(raw[i])
		case first:
			out.WriteString(Placeholder)
		case inside:
		}
	}
	return out.String()
}

// find says of each byte whether it belongs to a secret, in the text as it is or as a terminal shows it.
func (m Masks) find(raw string) []role {
	roles := make([]role, len(raw))
	mark := func(from, to int) {
		roles[from] = max(roles[from], first)
		for i := from + 1; i < to; i++ {
			roles[i] = inside
		}
	}
	m.eachMatch(raw, mark)
	shown, offsets := visible(raw)
	if len(shown) < len(raw) {
		m.eachMatch(shown, func(from, to int) { mark(offsets[from], offsets[to-1]+1) })
	}
	return roles
}

// eachMatch reports where the masks occur. Occurrences of one mask that overlap are reported as one.
func (m Masks) eachMatch(raw string, found func(from, to int)) {
	for _, mask := range m {
		from, to := 0, 0
		for next := 0; ; next++ {
			at := strings.Index(raw[next:], mask)
			if at < 0 {
				break
			}
			next += at
			if next >= to && to > 0 {
				found(from, to)
			}
			if next >= to {
				from = next
			}
			to = next + len(mask)
		}
		if to > 0 {
			found(from, to)
		}
	}
}

// visible returns text without escape sequences and control characters, and where each of its bytes came from.
func visible(raw string) (shown string, offsets []int) {
	const escape, del = 0x1b, 0x7f
	kept := make([]byte, 0, len(raw))
	for i := 0; i < len(raw); i++ {
		octet := raw[i]
		switch {
		case octet == escape:
			i += sequenceLength(raw[i+1:])
		case octet >= ' ' && octet != del, octet == '\t', octet == '\n', octet == '\r':
			kept = append(kept, octet)
			offsets = append(offsets, i)
		}
	}
	return string(kept), offsets
}

// sequenceLength returns how many of the bytes after an escape character belong to its sequence, as in ECMA-48.
func sequenceLength(rest string) int {
	if strings.HasPrefix(rest, "]") {
		// A title or a link ends with a bell, or with another sequence.
		end := strings.IndexAny(rest, "\a\x1b\n")
		return max(end, 1)
	}
	length, firstFinal := 0, byte('0')
	if strings.HasPrefix(rest, "[") {
		length, firstFinal = 1, '@'
	}
	for length < len(rest) && rest[length] >= ' ' {
		length++
		if rest[length-1] >= firstFinal {
			break
		}
	}
	return length
}
