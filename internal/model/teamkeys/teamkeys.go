// Package teamkeys maintains one cluster's block of keys in an authorized_keys file, and leaves the rest of the file
// alone. The keys are those of ssh.authorized_keys in the spec.
package teamkeys

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// Update returns the file with the cluster's block holding exactly these lines, or without the block if there are none.
//
// loginKeys are the keys that Slipway may have logged in with. Update refuses to remove the last of them.
func Update(file, cluster string, lines []string, loginKeys []hostkey.Key) (string, error) {
	updated, err := replaceBlock(file, cluster, lines)
	if err != nil {
		return "", err
	}
	if authorizesAny(file, loginKeys) && !authorizesAny(updated, loginKeys) {
		return "", errors.New("the new ssh.authorized_keys would lock Slipway out; " +
			"keep its login key in the list, or log in with one that stays")
	}
	return updated, nil
}

// replaceBlock puts the new block in the place of the first old one, or else at the end. It removes any further ones.
func replaceBlock(file, cluster string, lines []string) (string, error) {
	// Hosts have these two lines, so they must stay as they are.
	begin := "# BEGIN slipway " + cluster + ": changes here are undone"
	end := "# END slipway " + cluster

	unwritten := ""
	if len(lines) > 0 {
		unwritten = begin + "\n" + strings.Join(lines, "\n") + "\n" + end + "\n"
	}

	var out strings.Builder
	inBlock := false
	for line := range strings.Lines(file) {
		trimmed := strings.TrimSpace(line)
		switch {
		case inBlock:
			inBlock = trimmed != end
		case trimmed == begin:
			inBlock = true
			out.WriteString(unwritten)
			unwritten = ""
		default:
			out.WriteString(line)
		}
	}
	if inBlock {
		return "", fmt.Errorf("authorized_keys on the host has the line %q but not %q; fix it by hand", begin, end)
	}

	lacksFinalNewline := out.Len() > 0 && !strings.HasSuffix(out.String(), "\n")
	if unwritten != "" && lacksFinalNewline {
		out.WriteString("\n")
	}
	return out.String() + unwritten, nil
}

func authorizesAny(file string, keys []hostkey.Key) bool {
	for line := range strings.Lines(file) {
		var key hostkey.Key
		err := key.UnmarshalText([]byte(line))
		if err == nil && slices.Contains(keys, key) {
			return true
		}
	}
	return false
}
