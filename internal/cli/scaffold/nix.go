package scaffold

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/nixdef"
)

// ImportNix converts the JSON of a Nix cluster definition into a spec. It writes the spec even if that is invalid,
// since the problems are best fixed there.
func ImportNix(c *console.Console, sourcePath, specPath string) (Result, error) {
	var problems document.Problems
	definition := document.ReadFile(sourcePath, &problems)
	if definition == nil {
		return Result{}, &problems
	}
	converted, dropped := nixdef.Convert(definition, &problems)
	if err := problems.Err(); err != nil {
		return Result{}, err
	}

	content, err := converted.YAML()
	if err != nil {
		return Result{}, err
	}
	if err := writeNew([]file{{path: specPath, content: content}}); err != nil {
		return Result{}, err
	}
	for _, name := range dropped {
		c.Say("Dropped %s, which a spec has no place for.", name)
	}

	loaded, err := spec.Load(spec.Options{}, specPath)
	if err != nil {
		c.Say("Wrote %s. Fix these problems there, and check with slipway validate:", specPath)
		return Result{}, err
	}
	return Result{Cluster: loaded.Cluster, Files: []string{specPath}, Dropped: dropped}, nil
}
