// Package teamkeys keeps one cluster's block in an authorized_keys file, and leaves the rest of the file alone.
package teamkeys

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// Update returns the file with the cluster's block holding exactly these lines, or with no block
// if there are none. own lists the keys that Slipway may have logged in with.
func Update(file, cluster string, lines []string, own []hostkey.Key) (string, error) {
	// These two lines are a stored format.
	begin, end := "# BEGIN slipway "+cluster+": changes here are undone", "# END slipway "+cluster
	block := ""
	if len(lines) > 0 {
		block = begin + "\n" + strings.Join(lines, "\n") + "\n" + end + "\n"
	}
	var out strings.Builder
	inside := false
	for line := range strings.Lines(file) {
		marker := strings.TrimSpace(line)
		switch {
		case marker == begin && !inside:
			out.WriteString(block)
			inside, block = true, ""
		case marker == end && inside:
			inside = false
		case !inside:
			out.WriteString(line)
		}
	}
	if block != "" && out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
		out.WriteString("\n")
	}
	out.WriteString(block)
	switch {
	case inside:
		return "", fmt.Errorf("authorized_keys on the host has the line %q but not %q; mend it by hand", begin, end)
	case admits(file, own) && !admits(out.String(), own):
		return "", errors.New("the new ssh.authorized_keys would lock Slipway out; keep its login key in the list, or log in with one that stays")
	}
	return out.String(), nil
}

func admits(file string, keys []hostkey.Key) bool {
	for line := range strings.Lines(file) {
		var key hostkey.Key
		if key.UnmarshalText([]byte(line)) == nil && slices.Contains(keys, key) {
			return true
		}
	}
	return false
}
