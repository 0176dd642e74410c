package source

import (
	"path/filepath"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
)

// Input is a spec that has been read and decoded, but not yet checked as a whole. Every step of spec.Load works on it.
type Input struct {
	// File is the decoded spec, with its overlays applied.
	File *schema.File
	// Root is the tree that File was decoded from.
	Root *document.Node
	// Documents are the spec's files as they were written, before they were merged.
	Documents []*document.Node
	Resolver  *Resolver
	// Problems collects everything that is wrong. A step reports a problem and continues with what it has, so that the
	// user sees all problems at once.
	Problems *document.Problems
	// Warnings collects what a plan refuses unless the cluster has it already. Only a plan knows whether it does.
	Warnings document.Problems
}

// Read reads a spec and its overlays. It returns an error, which is a *document.Problems, only if there is nothing to
// check further. Lesser problems are in the Problems of the result.
func Read(paths []string) (*Input, error) {
	in := &Input{
		File:     &schema.File{},
		Resolver: NewResolver(filepath.Dir(paths[0])),
		Problems: &document.Problems{},
	}
	for _, path := range paths {
		root := document.ReadFile(path, in.Problems)
		if root != nil && document.ExpectKind(document.Mapping, root, "the spec", in.Problems) {
			in.Documents = append(in.Documents, root)
		}
	}
	if len(in.Documents) < len(paths) {
		return nil, in.Problems
	}

	in.Root = in.Documents[0]
	for _, overlay := range in.Documents[1:] {
		in.Root = document.Merge(in.Root, overlay, schema.OverlayReplaces)
	}
	if !document.Decode(in.Root, "the spec", in.File, in.Problems) {
		return nil, in.Problems
	}
	return in, nil
}
