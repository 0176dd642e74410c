package starter

import (
	"cmp"
	"path/filepath"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/nixdef"
)

// importNix writes the spec even if it needs mending, since that is best done there.
func (a *app) importNix(dir, source string) error {
	var problems document.Problems
	root := document.ReadFile(source, &problems)
	if root == nil {
		return &problems
	}
	converted, dropped := nixdef.Convert(root, &problems)
	if err := problems.Err(); err != nil {
		return err
	}
	content, err := converted.YAML()
	path := cmp.Or(append(a.files, filepath.Join(dir, defaultSpec))...)
	if err == nil {
		err = writeNew([]string{path}, [][]byte{content})
	}
	if err != nil {
		return err
	}
	for _, name := range dropped {
		a.say("Dropped %s, which a spec has no place for.", name)
	}
	s, err := spec.Load(spec.Options{}, path)
	if err != nil {
		a.say("Wrote %s. Mend these there, and check with slipway validate:", path)
		return err
	}
	return a.print(scaffolded{Cluster: s.Cluster, Files: []string{path}, Dropped: dropped})
}
