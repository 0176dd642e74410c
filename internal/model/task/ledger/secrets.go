package ledger

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
)

// These bound what a ledger remembers for masking. What has been out of use for longest goes first.
const (
	MaxSecretRefs    = 200
	MaxFormerOutputs = 32
)

// SecretRef says where to find a secret that the server was given. A host can print it long after it has been rotated.
type SecretRef struct {
	// ID tells one value from another, and gives neither away.
	ID string `json:"id"`
	// Blob names the credentials, or another task's outputs, that hold it sealed.
	Blob digest.Digest `json:"blob"`
}

// AddSecretRefs remembers secrets. A value that is known already moves to its newest blob, so that older blobs can expire.
func (l *Ledger) AddSecretRefs(receipts ...SecretRef) {
	for _, receipt := range receipts {
		others := slices.DeleteFunc(slices.Clone(l.SecretRefs), func(r SecretRef) bool { return r.ID == receipt.ID })
		l.SecretRefs = newest(append(others, receipt), MaxSecretRefs)
	}
}

// retireOutputs remembers a task's outputs before they may be replaced.
func (l *Ledger) retireOutputs(entry *Entry) {
	if entry.Outputs != "" && !slices.Contains(l.FormerOutputs, entry.Outputs) {
		l.FormerOutputs = newest(append(l.FormerOutputs, entry.Outputs), MaxFormerOutputs)
	}
}

// receiveUnrecorded stands in for the receipts of a ledger that has none, before its tasks move to other credentials.
func (l *Ledger) receiveUnrecorded() {
	if len(l.SecretRefs) > 0 {
		return
	}
	for _, entry := range l.Entries {
		stored := entry.Origin.Credentials
		if stored != "" && entry.Inputs+entry.Last.Inputs != "" {
			l.AddSecretRefs(SecretRef{ID: string(stored), Blob: stored})
		}
	}
}

// SecretBlobs lists every blob that may hold a secret which the server has been given or has made.
func (l *Ledger) SecretBlobs() []digest.Digest {
	blobs := slices.Clone(l.FormerOutputs)
	for _, receipt := range l.SecretRefs {
		blobs = append(blobs, receipt.Blob)
	}
	for _, entry := range l.Entries {
		blobs = append(blobs, entry.Origin.Credentials, entry.Outputs)
	}
	slices.Sort(blobs)
	return slices.DeleteFunc(slices.Compact(blobs), func(blob digest.Digest) bool { return blob == "" })
}

func newest[T any](items []T, limit int) []T { return items[max(0, len(items)-limit):] }
