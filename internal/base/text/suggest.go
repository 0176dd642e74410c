package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	// maxTypoDistance is the most edits that still count as a typo. A short name is allowed fewer.
	maxTypoDistance = 3
	// maxTypedBytes is longer than any name. The time to compute a distance grows with the square of the length.
	maxTypedBytes = 300
	// maxListedCandidates is the most candidates that Suggest lists.
	maxListedCandidates = 20
)

// Nearest returns the candidate that is closest to typed, if typed could be a typo for it.
func Nearest(typed string, candidates []string) (string, bool) {
	if len(typed) > maxTypedBytes {
		return "", false
	}
	normalized := normalizeName(typed)
	allowed := min(1+len(normalized)/4, maxTypoDistance)

	nearest := ""
	shortest := allowed + 1
	for _, candidate := range candidates {
		distance := editDistance(normalized, normalizeName(candidate))
		if distance < shortest {
			nearest = candidate
			shortest = distance
		}
	}
	return nearest, nearest != ""
}

// Suggest returns a clause to append to an error about an unknown name. It offers the nearest candidate, or else lists
// the candidates if there are few. Otherwise it is empty.
func Suggest(typed string, candidates []string) string {
	nearest, found := Nearest(typed, candidates)
	if found {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(candidates) == 0 || len(candidates) > maxListedCandidates {
		return ""
	}
	return "; choose from " + strings.Join(candidates, ", ")
}

// SuggestOr is like Suggest, but gives the advice when no candidate is near.
func SuggestOr(typed string, candidates []string, advice string) string {
	_, found := Nearest(typed, candidates)
	if found {
		return Suggest(typed, candidates)
	}
	return "; " + advice
}

// normalizeName removes the differences between dependsOn, depends-on and depends_on.
func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// editDistance is the Levenshtein distance, except that two swapped neighbours count as one edit.
// For strings whose lengths alone rule out a typo, it returns an upper bound.
func editDistance(a, b string) int {
	longer := max(len(a), len(b))
	if longer-min(len(a), len(b)) > maxTypoDistance {
		return longer
	}
	if isTransposition(a, b) {
		return 1
	}
	return levenshtein.ComputeDistance(a, b)
}

// isTransposition reports whether a and b differ only in the order of two neighbouring bytes.
func isTransposition(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			swapped := a[i] == b[i+1] && a[i+1] == b[i]
			return swapped && a[i+2:] == b[i+2:]
		}
	}
	return false
}
