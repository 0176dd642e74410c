// Package mask hides secrets in text that comes from a host, before it is stored or shown.
//
// [Masks.Add] turns secrets into the forms in which scripts print them, and [Masks.Apply] replaces those. A secret
// that is cut in two matches no mask, so text must be masked before it is shortened, or be cut where
// [Masks.PageEnd] and [Masks.DropPartialFirstLine] say.
package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Placeholder stands where a secret stood.
const Placeholder = "***"

// minPartLength is the least length at which a part or an encoding of a secret is hidden. Hiding shorter ones, such
// as the "}" of a JSON key file, would only make logs unreadable.
const minPartLength = 6

// lineSeparators are the characters at which a secret is split into lines.
const lineSeparators = "\r\n\x00"

// Masks are the texts to hide. Each is a single line, and the longest comes first.
type Masks []string

// Add returns the masks with those for more secrets. It covers the forms that scripts commonly print: the secret as it
// is, line by line, in base64, and quoted for JSON, Go or a shell trace.
func (m Masks) Add(secrets ...string) Masks {
	m = slices.Clone(m)
	for _, secret := range secrets {
		trimmed := strings.TrimSpace(secret)
		if trimmed == "" {
			continue
		}
		// A whole secret is hidden however short it is.
		if !strings.ContainsAny(trimmed, lineSeparators) {
			m = append(m, trimmed)
		}
		for _, form := range printedForms(secret) {
			form = strings.TrimSpace(form)
			if len(form) >= minPartLength {
				m = append(m, form)
			}
		}
	}
	return m.sorted()
}

// AddValues is Add for all the values of a file or an object, and for messages that quote them as Kubernetes does.
//
// Such values include "1", "app" and "true". Hiding those wherever they occur would destroy a message, and the gaps in
// its words would give them away. So a very short value is hidden only in quotes, and a boolean is not hidden.
func (m Masks) AddValues(values ...string) Masks {
	const minBareLength = 4

	var secrets []string
	for _, value := range values {
		trimmed := strings.TrimSpace(value)
		switch {
		case trimmed == "", trimmed == "true", trimmed == "false":
		case len(trimmed) < minBareLength:
			secrets = append(secrets, strconv.Quote(value))
		default:
			secrets = append(secrets, value)
		}
	}
	return m.Add(secrets...)
}

// Merge returns the masks of both.
func (m Masks) Merge(other Masks) Masks { return slices.Concat(m, other).sorted() }

func (m Masks) sorted() Masks {
	slices.SortFunc(m, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(m)
}

func printedForms(secret string) []string {
	asJSON, _ := json.Marshal(secret) // A string always encodes.
	forms := []string{withoutQuotes(string(asJSON)), withoutQuotes(strconv.Quote(secret))}
	forms = append(forms, base64Forms(secret)...)
	// echo "$secret" | base64 also encodes a newline.
	forms = append(forms, base64Forms(secret+"\n")...)

	isSeparator := func(r rune) bool { return strings.ContainsRune(lineSeparators, r) }
	for _, line := range strings.FieldsFunc(strings.TrimSpace(secret), isSeparator) {
		forms = append(forms, line, bashEscaped(line), strings.ReplaceAll(line, "'", `'\''`))
		// Other shells quote an apostrophe in other ways, but leave the text around it as it is.
		forms = append(forms, strings.Split(line, "'")...)
	}
	return forms
}

func withoutQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

// base64Forms returns the whole encoding, and its lines as base64 and openssl wrap them.
func base64Forms(secret string) []string {
	const coreutilsWidth, opensslWidth = 76, 64

	encoded := base64.StdEncoding.AppendEncode(nil, []byte(secret))
	forms := []string{string(encoded)}
	for _, width := range []int{coreutilsWidth, opensslWidth} {
		for line := range slices.Chunk(encoded, width) {
			forms = append(forms, string(line))
		}
	}
	return forms
}

// bashEscaped returns a line as bash traces it, inside $'...', if its locale cannot print it.
func bashEscaped(line string) string {
	var out strings.Builder
	for _, octet := range []byte(line) {
		switch {
		case octet >= 0x7f:
			fmt.Fprintf(&out, `\%03o`, octet)
		case octet == '\'' || octet == '\\':
			out.Write([]byte{'\\', octet})
		default:
			out.WriteByte(octet)
		}
	}
	return out.String()
}
