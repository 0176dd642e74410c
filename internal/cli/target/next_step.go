package target

import (
	"regexp"

	"github.com/slipway/slipway/internal/base/text"
)

// ApplyHint returns the next step after a spec has been checked. It repeats each -f, since without them the commands
// would apply another spec.
func (s Specs) ApplyHint() string {
	plainPath := regexp.MustCompile(`^[\w./-]+$`)
	apply := "slipway apply"
	for _, file := range s.Files {
		if !plainPath.MatchString(file) {
			file = text.ShellQuote(file)
		}
		apply += " -f " + file
	}
	return apply + " --check, then " + apply
}
