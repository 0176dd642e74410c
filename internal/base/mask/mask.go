// Package mask hides secrets in text.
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

// shortest is the least length of a part of a secret that is worth hiding. Shorter parts,
// such as the "}" of a JSON key file, would only make logs unreadable.
const shortest = 6

// Masks are single-line texts to hide, longest first.
type Masks []string

// Add includes secrets, in the forms that scripts commonly print: as they are, line by line,
// in base64, and quoted for JSON, Go or a shell trace.
func (m Masks) Add(secrets ...string) Masks {
	m = slices.Clone(m)
	for _, secret := range secrets {
		whole := strings.TrimSpace(secret)
		if whole == "" {
			continue
		}
		if !strings.ContainsAny(whole, "\r\n\x00") {
			m = append(m, whole)
		}
		asJSON, _ := json.Marshal(secret) // A string always encodes.
		parts := []string{
			unquote(string(asJSON)), unquote(strconv.Quote(secret)),
		}
		parts = slices.Concat(parts, inBase64(secret), inBase64(secret+"\n"))
		for _, line := range strings.FieldsFunc(whole, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 }) {
			parts = append(append(parts, line, inOctal(line), strings.ReplaceAll(line, "'", `'\''`)), strings.Split(line, "'")...)
		}
		for _, part := range parts {
			part = strings.TrimSpace(part)
			if len(part) >= shortest {
				m = append(m, part)
			}
		}
	}
	return m.sorted()
}

// Merge returns the masks of both.
func (m Masks) Merge(other Masks) Masks { return slices.Concat(m, other).sorted() }

func (m Masks) sorted() Masks {
	slices.SortFunc(m, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(m)
}

func unquote(quoted string) string { return quoted[1 : len(quoted)-1] }

// inBase64 returns the whole encoding, and its lines as base64 and openssl wrap them.
func inBase64(secret string) []string {
	encoded := base64.StdEncoding.AppendEncode(nil, []byte(secret))
	forms := []string{string(encoded)}
	for _, width := range []int{76, 64} {
		for line := range slices.Chunk(encoded, width) {
			forms = append(forms, string(line))
		}
	}
	return forms
}

// inOctal is how bash traces text that its locale cannot print.
func inOctal(line string) string {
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
