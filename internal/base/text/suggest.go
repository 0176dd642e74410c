package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to typed, if any is close enough to be a slip.
func Nearest(typed string, candidates []string) (string, bool) {
	// No name is this long, and the distance takes time by the square of the length.
	if len(typed) > 300 {
		return "", false
	}
	folded := fold(typed)
	best, bestDistance := "", min(1+len(folded)/4, 3)+1
	for _, candidate := range candidates {
		d := distance(folded, fold(candidate))
		if d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best, best != ""
}

// Suggest returns a clause to end an error with: the nearest candidate, or else all of them if they are few.
func Suggest(typed string, candidates []string) string {
	nearest, ok := Nearest(typed, candidates)
	if ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(candidates) == 0 || len(candidates) > 20 {
		return ""
	}
	return "; choose from " + strings.Join(candidates, ", ")
}

// fold hides the differences between dependsOn, depends-on and depends_on.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// distance counts two swapped neighbours as one slip, which plain edit distance counts as two.
func distance(a, b string) int {
	if max(len(a)-len(b), len(b)-len(a)) > 3 {
		return max(len(a), len(b))
	}
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] && a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
