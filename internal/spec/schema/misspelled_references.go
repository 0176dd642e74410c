package schema

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// refuseMisspelledReference reports a map such as {evn: NAME}, which would reach the script as JSON in place of a
// secret or an output. It returns whether it has done so.
func refuseMisspelledReference(node *document.Node, key string, problems *document.Problems) bool {
	for _, reference := range []Reference{EnvReference, FileReference, SopsReference, OutputReference} {
		fields := reference.withoutOptions(node.Fields)
		if len(fields) != 1 || !reference.isMisspelledIn(fields[0]) {
			continue
		}
		problems.Add(fields[0].At,
			"%s looks like a reference, but has the key %q; did you mean %q? "+
				"If this is only data, wrap the parameter in {value: ...}",
			key, fields[0].Key, reference)
		return true
	}
	return false
}

// isMisspelledIn reports whether a field is this reference with a typo in its key. It is stricter than text.Nearest,
// because ordinary keys such as end, files and ops are only one edit away from a reference.
func (r Reference) isMisspelledIn(field document.Field) bool {
	value := field.Value
	if field.Key == string(r) || value.Kind != document.Scalar || value.IsNull() {
		return false
	}

	typed := strings.ToLower(field.Key)
	if typed == string(r) {
		// Variables have names in upper case, so {ENV: production} is data.
		return r != EnvReference || value.Text == strings.ToUpper(value.Text)
	}
	return slices.Contains(r.typos(), typed)
}

// typos returns the reference's key with two neighbouring letters swapped, or with a letter doubled. Only "output" is
// long enough to be recognized with a letter missing.
func (r Reference) typos() []string {
	key := string(r)
	var typos []string
	for i := range len(key) {
		before, letter, after := key[:i], key[i:i+1], key[i+1:]
		typos = append(typos, before+letter+letter+after)
		if after != "" {
			typos = append(typos, before+after[:1]+letter+after[1:])
		}
		if r == OutputReference {
			typos = append(typos, before+after)
		}
	}
	return typos
}
