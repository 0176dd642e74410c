package mask

import (
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Apply returns the text with the secrets hidden, including those that colours or control characters interrupt.
func (m Masks) Apply(raw string) string {
	hidden := m.hide(raw)

	// Whoever shows the text may strip it with text.Printable, which must not join the pieces of a secret. If it would,
	// the stripped text is returned. Otherwise the text keeps its colours.
	printable := text.Printable(hidden)
	if printable == hidden {
		return hidden
	}
	hiddenAgain := m.hide(printable)
	if hiddenAgain != printable {
		return hiddenAgain
	}
	return hidden
}

// FoundIn reports whether the text holds a secret.
func (m Masks) FoundIn(raw string) bool { return m.Apply(raw) != raw }

// Line is text.Line with the secrets hidden, including those that only appear once the lines are joined.
func (m Masks) Line(raw string, limit int) string {
	printable := text.Printable(m.Apply(raw))
	joined := strings.Join(strings.Fields(printable), " ")
	return text.Line(m.hide(joined), limit)
}

// DropPartialFirstLine returns the part of a log that can be masked, given that its start was cut off.
// The first line may begin with the end of a secret, which no mask matches.
func (m Masks) DropPartialFirstLine(tail string) string {
	if len(m) == 0 {
		return tail
	}
	_, rest, _ := strings.Cut(tail, "\n")
	return rest
}

// PageEnd returns how many bytes of a page of a log can be masked without knowing what follows it.
// That is more than zero, unless the page shows hardly more text than the longest mask has.
func (m Masks) PageEnd(page string) int {
	if len(m) == 0 {
		return len(page)
	}
	// No mask spans two lines.
	lastNewline := strings.LastIndexByte(page, '\n')
	if lastNewline >= 0 {
		return lastNewline + 1
	}

	// Hold back as much as the start of a secret could take, and then do not cut a whole secret in two.
	longest := len(m[0])
	_, offsets := visibleText(page)
	if len(offsets) <= longest {
		return 0
	}
	end := offsets[len(offsets)-longest]
	classes := m.classify(page)
	for classes[end] == restOfSecret {
		end--
	}
	return end
}

// hide replaces each secret with the placeholder. Secrets that overlap share one.
func (m Masks) hide(raw string) string {
	if len(m) == 0 {
		return raw
	}
	var out strings.Builder
	for i, class := range m.classify(raw) {
		switch class {
		case notSecret:
			out.WriteByte(raw[i])
		case startOfSecret:
			out.WriteString(Placeholder)
		case restOfSecret:
		}
	}
	return out.String()
}

// byteClass says whether a byte of a text belongs to a secret.
type byteClass byte

const (
	notSecret byteClass = iota
	startOfSecret
	restOfSecret
)

// classify returns the class of each byte. It finds secrets in the text as it is, and as a terminal shows it.
func (m Masks) classify(raw string) []byteClass {
	classes := make([]byteClass, len(raw))
	markSecret := func(match span) {
		if classes[match.start] == notSecret {
			classes[match.start] = startOfSecret
		}
		for i := match.start + 1; i < match.end; i++ {
			classes[i] = restOfSecret
		}
	}

	for _, match := range m.matches(raw) {
		markSecret(match)
	}
	visible, offsets := visibleText(raw)
	if len(visible) < len(raw) {
		for _, match := range m.matches(visible) {
			markSecret(span{start: offsets[match.start], end: offsets[match.end-1] + 1})
		}
	}
	return classes
}

// span is a range of bytes. It does not include end.
type span struct{ start, end int }

// matches returns where the masks occur in a text.
func (m Masks) matches(haystack string) []span {
	var all []span
	for _, mask := range m {
		all = append(all, occurrences(haystack, mask)...)
	}
	return all
}

// occurrences returns where one mask occurs. Occurrences that overlap are merged, which keeps the work of marking them
// in proportion to the length of the text.
func occurrences(haystack, mask string) []span {
	var found []span
	for start := 0; ; start++ {
		distance := strings.Index(haystack[start:], mask)
		if distance < 0 {
			return found
		}
		start += distance
		end := start + len(mask)

		last := len(found) - 1
		if last >= 0 && start < found[last].end {
			found[last].end = end
		} else {
			found = append(found, span{start: start, end: end})
		}
	}
}
