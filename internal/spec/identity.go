package spec

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// Identity says which state a spec belongs to.
type Identity struct {
	Cluster     string
	Environment string
	// TemporalAddress and TemporalNamespace are set if the spec pins where its state is stored.
	TemporalAddress   string
	TemporalNamespace string
}

// Identify reads only the identity of a spec, so that a cluster can be watched or stopped while its spec is broken.
// Its error is a *document.Problems.
func Identify(paths ...string) (Identity, error) {
	in, err := source.Read(paths)
	if err != nil {
		return Identity{}, err
	}
	identity := readIdentity(in)

	// A mistake in the temporal section is not tolerated, because the command would then use some other state.
	temporal := in.Root.Get("temporal")
	if temporal != nil {
		var problems document.Problems
		document.Decode(temporal, "temporal", new(schema.Temporal), &problems)
		if err := problems.Err(); err != nil {
			return Identity{}, err
		}
	}

	if !in.File.Name.Valid {
		return Identity{}, in.Problems
	}
	return identity, nil
}

func readIdentity(in *source.Input) Identity {
	file := in.File
	if !file.Name.IsSet() {
		in.Problems.Add(in.Root.At, `the spec has no name; add a line such as "name: shop"`)
	}
	if file.Version.Or(1) != 1 {
		in.Problems.Add(file.Version.At(), "version %d is not one that this Slipway reads; write 1, or upgrade Slipway",
			file.Version.V)
	}
	return Identity{
		Cluster:           string(file.Name.V),
		Environment:       string(file.Environment.V),
		TemporalAddress:   string(file.Temporal.Address.V),
		TemporalNamespace: file.Temporal.Namespace.V,
	}
}

// CheckClusterName returns the reason why a cluster cannot have this name, or nil if it can.
func CheckClusterName(name string) error { return schema.Validate[schema.DNSLabel](name) }
