// Package planfile reads and writes the file that `slipway plan --out` saves and `slipway apply --plan` takes.
//
// The file is a stored format. It holds no secrets, only the digests of what is stored in Temporal.
// Start with File.
package planfile

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

const (
	fileKind      = "slipway plan"
	currentFormat = 1
	// maxBytes is several times the size of the plan of the largest cluster.
	maxBytes = 64 << 20
)

// File is a saved plan.
type File struct {
	Kind              string `json:"kind"`
	Format            int    `json:"format"`
	Environment       string `json:"environment,omitempty"`
	TemporalAddress   string `json:"temporal_address,omitempty"`
	TemporalNamespace string `json:"temporal_namespace,omitempty"`
	// Spec is the digest of the spec as it was read with Profile and IP.
	Spec    digest.Digest    `json:"spec"`
	Profile string           `json:"profile,omitempty"`
	IP      string           `json:"ip,omitempty"`
	Request protocol.Request `json:"request"`
	// Plan is a copy for reviewers and their tools. A run uses the stored change set that Request names, so editing
	// this copy has no effect.
	Plan changeset.ChangeSet `json:"plan"`
}

// New returns the file for a request whose change set has been stored.
func New(s *spec.Spec, request protocol.Request, changes changeset.ChangeSet) File {
	return File{
		Kind:              fileKind,
		Format:            currentFormat,
		Environment:       s.Environment,
		TemporalAddress:   s.TemporalAddress,
		TemporalNamespace: s.TemporalNamespace,
		Spec:              s.Desired.SpecDigest,
		Request:           request,
		Plan:              changes,
	}
}

// Identity returns which cluster, in which Temporal namespace, the plan belongs to.
func (f File) Identity() spec.Identity {
	return spec.Identity{
		Cluster:           f.Request.Cluster,
		Environment:       f.Environment,
		TemporalAddress:   f.TemporalAddress,
		TemporalNamespace: f.TemporalNamespace,
	}
}

// Save writes the file. It overwrites nothing but another saved plan, so that a mistyped path cannot destroy a spec.
func (f File) Save(path string) error {
	if hasOtherContent(path) {
		return fmt.Errorf("%s exists and is not a saved plan; give --out another file", path)
	}

	encoded, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return fileio.WritePrivate(path, append(encoded, '\n'))
}

// hasOtherContent reports whether the path is a regular file that holds something other than a saved plan.
func hasOtherContent(path string) bool {
	data, err := fileio.ReadRegular(path, maxBytes)
	_, isTooLarge := errors.AsType[fileio.TooLargeError](err)
	if isTooLarge {
		return true
	}
	if len(data) == 0 {
		return false
	}

	existing, _ := parse(data) // Only the kind matters, and it is empty if the file cannot be parsed.
	return existing.Kind != fileKind
}

// Load reads a saved plan.
func Load(path string) (File, error) {
	data, err := fileio.Read(path, maxBytes)
	if err != nil {
		return File{}, fmt.Errorf("--plan: %w", err)
	}

	// A newer format may fail to parse, so its number is checked before the error.
	f, err := parse(data)
	if f.Kind == fileKind && f.Format > currentFormat {
		return f, fmt.Errorf("%s was saved by a newer Slipway (format %d); upgrade, or make the plan again", path, f.Format)
	}
	if errors.Is(err, text.ErrEncoding) {
		return f, fmt.Errorf("%s is not a whole saved plan: %w", path, err)
	}
	if err != nil || !f.isComplete() {
		return f, fmt.Errorf("%s is not a whole saved plan; make one with slipway plan --out", path)
	}
	return f, nil
}

func (f File) isComplete() bool {
	return f.Kind == fileKind && f.Request.Operation == cluster.Apply && f.Request.Approved != ""
}

// parse also accepts UTF-16 and byte-order marks, which a shell or an editor may have given the file.
// With an error, it returns the fields that could be decoded.
func parse(data []byte) (File, error) {
	var f File
	decoded, err := text.Decode(data)
	if err != nil {
		return f, err
	}
	err = json.Unmarshal(decoded, &f)
	return f, err
}
