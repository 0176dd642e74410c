// Package manifests describes the manifests and Helm releases that an apply puts into Kubernetes,
// and decides what is to be removed from there. Its JSON is a stored format.
package manifests

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// SecretName names the digest of the packed Content among the credentials.
const SecretName = "kubernetes.delivery" //nolint:gosec // A name.

// FieldManager is the name under which manifests are applied.
const FieldManager = "slipway"

// MaxPackedBytes bounds packed Content.
const MaxPackedBytes = 4 << 20

// Content is all that the spec wants in the cluster. It holds secrets, and is only ever stored sealed.
type Content struct {
	Objects  []Object  `json:"objects,omitempty"`
	Releases []Release `json:"releases,omitempty"`
}

// Object is one manifest.
type Object struct {
	Ref
	// Source is the file and line, for messages.
	Source string          `json:"source"`
	JSON   json.RawMessage `json:"json"`
	// DefinedKind is the kind that a CustomResourceDefinition adds.
	DefinedKind string `json:"defines,omitempty"`
}

// Release is a chart and its values.
type Release struct {
	Ref
	Chart Chart `json:"chart"`
	// Values are JSON maps, of which the later win. Secrets win over all.
	Values  []json.RawMessage `json:"values,omitempty"`
	Secrets []SecretValue     `json:"secrets,omitempty"`
	Auth    RepoAuth          `json:"login,omitzero"`
	Wait    bool              `json:"wait,omitempty"`
	Timeout text.Duration     `json:"timeout"`
}

// Chart has its Files, or else says where to get them. Repo is empty if Name starts with oci://.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Repo    string `json:"repo,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Files   []File `json:"files,omitempty"`
}

// File is a part of a local chart.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// SecretValue is text that goes at a path among a release's values.
type SecretValue struct {
	Path  []string `json:"path"`
	Value string   `json:"value"`
}

// RepoAuth is the way into a chart repository or a registry. CA is trusted beside the system's roots.
type RepoAuth struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	CA       string `json:"ca,omitempty"`
}

// IsEmpty reports whether nothing is wanted.
func (c Content) IsEmpty() bool { return len(c.Objects)+len(c.Releases) == 0 }

// Digest stands for the content in a plan. It leaves secrets out, as a hash with no key would let them be guessed.
func (c Content) Digest() digest.Digest {
	public := Content{Objects: slices.Clone(c.Objects), Releases: slices.Clone(c.Releases)}
	for i, object := range public.Objects {
		public.Objects[i].Source = ""
		if object.Kind == KindSecret {
			public.Objects[i].JSON = nil
		}
	}
	for i := range public.Releases {
		public.Releases[i].Secrets, public.Releases[i].Auth = nil, RepoAuth{}
	}
	encoded, _ := json.Marshal(public) // Its raw parts have been parsed.
	return digest.Of(encoded)
}

// Pack gives the same bytes for the same content.
func (c Content) Pack() ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(writer).Encode(c), writer.Close())
	return packed.Bytes(), err
}

// Unpack undoes Pack.
func Unpack(packed []byte) (c Content, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return c, err
	}
	err = json.NewDecoder(reader).Decode(&c)
	return c, err
}

// ObjectsInApplyOrder returns the objects as they are applied: each after what it may need, and otherwise as written.
func (c Content) ObjectsInApplyOrder() []Object {
	return slices.SortedStableFunc(slices.Values(c.Objects), func(a, b Object) int { return cmp.Compare(a.rank(), b.rank()) })
}
