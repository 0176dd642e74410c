// Package digest names content by its hash. Blobs and the versions of tasks are named this way, so the format is a
// stored one.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest is the first 160 bits of a SHA-256, in hex.
type Digest string

// Of returns the digest of data.
func Of(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:20]))
}
