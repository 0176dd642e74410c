package tasks

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// taskNames has the canonical spelling of each task that a spec lists or has settings for, by its normalized name.
// In the name of a task, - and _ are the same character. The first spelling in the spec is the canonical one.
type taskNames map[string]schema.Identifier

// canonicalizeNames rewrites the task lists and the keys under tasks to the canonical spellings, and returns those.
func canonicalizeNames(in *source.Input) taskNames {
	names := taskNames{}
	for _, traits := range in.File.AllTraits() {
		for i := range traits.Tasks {
			name := &traits.Tasks[i].Name
			name.V = names.add(name.V)
		}
	}

	writtenAs := map[schema.Identifier]string{}
	for i := range in.File.Tasks {
		entry := &in.File.Tasks[i]
		name := names.add(schema.Identifier(entry.Key))
		if other, isDuplicate := writtenAs[name]; isDuplicate {
			in.Problems.Add(entry.At, "%q and %q are the same task, since - and _ are alike; join them", other, entry.Key)
		}
		writtenAs[name] = entry.Key
		entry.Key = string(name)
	}
	return names
}

// add records a spelling unless the task has one already, and returns the canonical one.
func (n taskNames) add(name schema.Identifier) schema.Identifier {
	if n.find(string(name)) == "" {
		n[taskdir.NormalizeName(string(name))] = name
	}
	return n.canonical(name)
}

// find returns the canonical spelling, or "" if the spec has no such task.
func (n taskNames) find(name string) schema.Identifier { return n[taskdir.NormalizeName(name)] }

// canonical returns the canonical spelling, or the name itself if the spec has no such task.
func (n taskNames) canonical(name schema.Identifier) schema.Identifier {
	return cmp.Or(n.find(string(name)), name)
}
