// Package dryrun finds what would go wrong with a spec's tasks, without a host and without state.
package dryrun

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/payload"
)

// Check renders and parses every task of the selected servers, and returns how many that were.
// What only a run can know, addresses of Hetzner servers and outputs, is made up.
func Check(ctx context.Context, s *spec.Spec, selected dag.Set, secrets map[string]string, problems *document.Problems) (steps int, err error) {
	p := &s.Desired
	masks := mask.Masks{}.Add(slices.Collect(maps.Values(secrets))...)
	servers := make([]payload.Server, len(p.Servers))
	for i, server := range p.Servers {
		servers[i] = payload.NewServer(server.Host, cmp.Or(server.Address, "192.0.2.1"), server.PrivateAddress)
	}
	folders, static := map[int][][]taskdir.File{}, map[int]bool{}
	runaways := map[string]bool{}
	for _, slot := range p.TaskInstances() {
		index, task := p.Servers[slot.Server].Tasks[slot.Position], p.TaskAt(slot)
		if !selected.Has(slot.Server) {
			continue
		}
		steps++
		if static[index] || runaways[task.Name] {
			continue
		}
		if folders[index] == nil {
			folders[index], err = unpack(s, task)
			if err != nil {
				return steps, err
			}
		}
		// A task with no template is the same on every server.
		static[index] = !slices.ContainsFunc(slices.Concat(folders[index]...), taskdir.File.IsTemplate)
		facts := payload.NewTemplateData(p, task, payload.WithPlaceholders(task.Params, func(name string) string { return secrets[name] }))
		facts.Server = servers[slot.Server]
		if task.UsesServers {
			facts.Servers = servers
		}
		found, err := payload.Check(ctx, task, folders[index], facts)
		if err != nil {
			return steps, err
		}
		runaways[task.Name] = found.LimitExceeded
		for _, fault := range found.Errors {
			problems.Add(fault.Position, "%s: %s", task.Name, masks.Apply(fault.Message))
		}
	}
	return steps, nil
}

func unpack(s *spec.Spec, task *desired.Task) (folders [][]taskdir.File, err error) {
	for _, part := range task.Parts {
		files, err := taskdir.Unarchive(s.Archives[part.Archive])
		if err != nil {
			return nil, err
		}
		folders = append(folders, files)
	}
	return folders, nil
}
