// Package planfile is the file that carries a reviewed plan to whoever applies it. It is a stored
// format, and holds no secret: only the digests of what is stored in Temporal.
package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

const (
	kind   = "slipway plan"
	format = 1
	// maxBytes is several times the plan of the largest cluster.
	maxBytes = 64 << 20
)

// File is a saved plan.
type File struct {
	Kind              string `json:"kind"`
	Format            int    `json:"format"`
	Environment       string `json:"environment,omitempty"`
	TemporalAddress   string `json:"temporal_address,omitempty"`
	TemporalNamespace string `json:"temporal_namespace,omitempty"`
	// Spec stands for the spec as it was read with Profile and IP.
	Spec    digest.Digest    `json:"spec"`
	Profile string           `json:"profile,omitempty"`
	IP      string           `json:"ip,omitempty"`
	Request protocol.Request `json:"request"`
	// Plan is a copy for reviewers and their tools. The one that counts is the one that Request names.
	Plan changeset.ChangeSet `json:"plan"`
}

// New returns the file for a request whose preview is stored.
func New(s *spec.Spec, request protocol.Request, shown changeset.ChangeSet) File {
	return File{
		Kind: kind, Format: format, Environment: s.Environment, TemporalAddress: s.TemporalAddress, TemporalNamespace: s.TemporalNamespace,
		Spec: s.Desired.SpecDigest, Request: request, Plan: shown,
	}
}

// Identity says which state the plan belongs to.
func (f File) Identity() spec.Identity {
	return spec.Identity{Cluster: f.Request.Cluster, Environment: f.Environment, TemporalAddress: f.TemporalAddress, TemporalNamespace: f.TemporalNamespace}
}

// Save overwrites only another plan, so that a slip cannot cost a spec.
func (f File) Save(path string) error {
	old, err := fileio.ReadRegular(path, maxBytes)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if tooLarge || len(old) > 0 {
		other, _ := parse(old)
		if other.Kind != kind {
			return fmt.Errorf("%s exists and is not a saved plan; give --out another file", path)
		}
	}
	encoded, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return fileio.WritePrivate(path, append(encoded, '\n'))
}

// Load reads a saved plan.
func Load(path string) (File, error) {
	data, err := fileio.Read(path, maxBytes)
	if err != nil {
		return File{}, fmt.Errorf("--plan: %w", err)
	}
	switch f, err := parse(data); {
	case f.Kind == kind && f.Format > format:
		return f, fmt.Errorf("%s was saved by a newer Slipway (format %d); upgrade, or make the plan again", path, f.Format)
	case err != nil || f.Kind != kind || f.Request.Operation != cluster.Apply || f.Request.Approved == "":
		return f, fmt.Errorf("%s is not a whole saved plan; make one with slipway plan --out", path)
	default:
		return f, nil
	}
}

// parse takes any encoding that a shell or an editor may have given the file on its way.
func parse(data []byte) (f File, err error) {
	decoded, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	if err == nil {
		err = json.Unmarshal(decoded, &f)
	}
	return f, err
}
