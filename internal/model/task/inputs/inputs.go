// Package inputs hashes what a task is given beside its files: secrets, the outputs of other tasks, uploads and the
// addresses of other servers. Only a worker can read these, so the task's content digest does not cover them.
//
// The ledger keeps one keyed hash of all inputs ([Inputs.Hash]). The host keeps a [Fingerprint], from which a lost
// ledger is recovered. Both are stored, so a change to what is hashed would make installed tasks look changed.
package inputs

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
)

// Inputs is everything that a task is given beside its files.
type Inputs struct {
	Params Params
	// UploadChecksums has the SHA-256 of each upload, in hexadecimal.
	UploadChecksums []string
	// NodeConfig is nil unless the task reads node-config.json.
	NodeConfig []byte
	// Servers is empty unless the task's templates read .Servers.
	Servers []Addresses
}

// Addresses are those of one server.
type Addresses struct{ Public, Private string }

// Hash returns a keyed hash, from which no secret can be guessed.
func (in Inputs) Hash(key string) digest.Digest {
	var description strings.Builder
	for _, param := range in.Params.List {
		fmt.Fprintf(&description, "param %q\n", param.Value)
	}
	description.WriteString(in.describeNonParams())
	return digest.Of(keyedHash(key, description.String()))
}

// describeNonParams returns the text that is hashed for the inputs that are not parameters.
func (in Inputs) describeNonParams() string {
	var description strings.Builder
	for _, checksum := range in.UploadChecksums {
		fmt.Fprintf(&description, "upload %s\n", checksum)
	}
	if in.NodeConfig != nil {
		fmt.Fprintf(&description, "node config %s\n", in.NodeConfig)
	}
	for _, server := range in.Servers {
		fmt.Fprintf(&description, "server %q %q\n", server.Public, server.Private)
	}
	return description.String()
}

func keyedHash(key, message string) []byte {
	hash := hmac.New(sha256.New, []byte(key))
	hash.Write([]byte(message))
	return hash.Sum(nil)
}
