// Package outputs checks what a successful attempt has produced: its outputs, its secret outputs and the files that
// the task fetches. Start reading at [Parse].
package outputs

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// The limits on what one task produces. They keep its outputs within one small blob.
const (
	maxFileBytes  = 64 << 10
	maxTotalBytes = 256 << 10
	maxFiles      = 256

	// MaxArchiveBytes is more than any archive within those limits can take.
	MaxArchiveBytes = 1 << 20
)

// ErrArchiveTooLarge is the error for an archive that reaches MaxArchiveBytes.
var ErrArchiveTooLarge = errors.New(
	"its outputs are over the limit of 256 KiB for a task; keep large files on the host")

// Results is what an attempt has produced, by name.
type Results struct {
	Values  map[string][]byte
	Secrets map[string][]byte
	// Fetched has the fetched files under their base names.
	Fetched map[string][]byte
}

// Parse sorts the files of a host's archive, and checks them against the limits. fetch has the paths that the task
// fetches. The host names each of those files by its index in that list.
func Parse(files []taskdir.File, fetch []string) (Results, error) {
	results := Results{Values: map[string][]byte{}, Secrets: map[string][]byte{}, Fetched: map[string][]byte{}}
	totalBytes := 0
	for _, file := range files {
		dir, name, _ := strings.Cut(strings.TrimPrefix(file.Name, "./"), "/")

		var destination map[string][]byte
		switch dir {
		case "unreadable":
			return Results{}, fmt.Errorf("an output cannot be read: %s", file.Content)
		case "outputs":
			destination = results.Values
		case "secret-outputs":
			destination = results.Secrets
		case "fetched":
			destination = results.Fetched
			name = fetchedName(name, fetch)
		}
		if destination == nil || name == "" {
			continue
		}

		totalBytes += len(file.Content)
		switch {
		case strings.Contains(name, "/"):
			return Results{}, fmt.Errorf("output %q is a folder; write one file for each output", name)
		case len(file.Content) > maxFileBytes:
			return Results{}, fmt.Errorf(
				"%q is over the limit of 64 KiB for one output or fetched file; keep large files on the host", name)
		case totalBytes > maxTotalBytes || len(files) > maxFiles:
			return Results{}, fmt.Errorf(
				"its outputs are over the limit of 256 KiB and %d files for a task; keep large files on the host", maxFiles)
		}
		destination[name] = file.Content
	}
	return results, nil
}

// fetchedName returns "" if index is not one of the list's.
func fetchedName(index string, fetch []string) string {
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(fetch) {
		return ""
	}
	return path.Base(fetch[i])
}

// RequireFetched returns an error unless each of the paths was fetched.
func (r Results) RequireFetched(fetch []string) error {
	for _, file := range fetch {
		_, found := r.Fetched[path.Base(file)]
		if !found {
			return fmt.Errorf("the script left no readable file %s to fetch; have it make one, or correct fetch", file)
		}
	}
	return nil
}

// ProtectSecrets turns each plain output that contains a secret into a secret output. The masks need not cover the
// attempt's own secret outputs. Where both kinds of output have the same name, the secret one wins.
func (r Results) ProtectSecrets(masks mask.Masks) {
	var ownSecrets []string
	for name, secret := range r.Secrets {
		ownSecrets = append(ownSecrets, string(secret))
		delete(r.Values, name)
	}
	masks = masks.Add(ownSecrets...)

	for name, value := range r.Values {
		if masks.FoundIn(string(value)) {
			r.Secrets[name] = value
			delete(r.Values, name)
		}
	}
}
