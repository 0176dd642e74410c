package spec

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/payload"
)

// selection is a dependency on other servers, without the place where it was written.
type selection struct {
	task, kind, name string
	require          int
}

func (d *dependency) selection() (selection, optional[string]) {
	chosen, kind := d.Server, "server"
	if d.Pool.IsSet() {
		chosen, kind = d.Pool, "pool"
	} else if d.Role.IsSet() {
		chosen, kind = optional[string]{V: string(d.Role.V), Node: d.Role.Node, Valid: d.Role.Valid}, "role"
	}
	return selection{task: string(d.Task.V), kind: kind, name: chosen.V, require: int(d.Require.V)}, chosen
}

func (s selection) of(server desired.Server) string {
	switch s.kind {
	case "pool":
		return server.Pool
	case "role":
		return server.Role
	}
	return server.Name
}

func (s selection) label() string {
	if s.kind == "server" {
		return s.task + " on " + s.name
	}
	count := "all"
	if s.require > 0 {
		count = strconv.Itoa(s.require)
	}
	return fmt.Sprintf("%s on %s of %s %s", s.task, count, s.kind, s.name)
}

// linkDependencies fills in each task's After and Awaits, and the plan's barriers.
func (b *taskBuilder) linkDependencies(members []member) {
	runners := map[string][]int{}
	for i, server := range b.spec.Desired.Servers {
		for _, task := range server.Tasks {
			runners[b.spec.Desired.Tasks[task].Name] = append(runners[b.spec.Desired.Tasks[task].Name], i)
		}
	}
	b.barriers = map[selection]int{}
	for i := range b.settings {
		task := &b.spec.Desired.Tasks[i]
		b.linkOutputs(task, &b.settings[i], runners)
		for _, dependency := range b.settings[i].DependsOn.V {
			name := string(dependency.Task.V)
			if dependency.selectors() == 0 {
				task.After = append(task.After, name)
			} else if barrier, ok := b.barrier(dependency, runners[name]); ok && !slices.Contains(task.Awaits, barrier) {
				task.Awaits = append(task.Awaits, barrier)
			}
		}
	}
	b.awaitAddresses(members)
	b.checkUndoneDependencies()
	for i, m := range members {
		if m.complete {
			b.checkList(m, b.spec.Desired.Servers[i].Tasks)
		}
	}
}

// checkList checks what a server's tasks say of each other.
func (b *taskBuilder) checkList(m member, tasks []int) {
	runs, heirs := map[string]bool{}, map[string]bool{}
	for _, task := range tasks {
		runs[b.spec.Desired.Tasks[task].Name] = true
	}
	for _, index := range tasks {
		task, settings := &b.spec.Desired.Tasks[index], &b.settings[index]
		old := task.RenamedFrom
		if old != "" && (runs[string(b.spell(identifier(old)))] || heirs[old]) {
			b.problems.Add(settings.RenamedFrom.At(), "on %s, another task is called %s or is renamed from it; only one can have its state", m.subject(), old)
		}
		heirs[task.RenamedFrom] = true
		for _, dependency := range settings.DependsOn.V {
			name := string(dependency.Task.V)
			if dependency.selectors() == 0 && !runs[name] && b.exists(name) {
				b.problems.Add(dependency.Task.At(), "%s depends on %s, which %s does not run; add it there, or say where it runs: {task: %[2]s, server: NAME}",
					task.Name, name, m.subject())
			}
		}
	}
}

func (b *taskBuilder) barrier(d dependency, runners []int) (int, bool) {
	chosen, selector := d.selection()
	if index, known := b.barriers[chosen]; known {
		return index, true
	}
	p := &b.spec.Desired
	servers := slices.DeleteFunc(slices.Clone(runners), func(i int) bool { return chosen.of(p.Servers[i]) != chosen.name })
	switch {
	case !selector.Valid || !b.exists(chosen.task):
	case len(servers) == 0:
		b.reportEmpty(chosen, selector)
	case chosen.require > len(servers):
		b.problems.Add(d.Require.At(), "require is %d, but %s %s runs %s on only %s; lower it",
			chosen.require, chosen.kind, chosen.name, chosen.task, text.Count(len(servers), "server"))
	case len(p.Barriers) >= maxBarriers:
		b.problems.Add(d.Task.At(), "over the limit of %d different dependencies across servers; select servers by pool or role", maxBarriers)
	default:
		need := chosen.require
		if need == 0 {
			need = len(servers)
		}
		b.barriers[chosen] = len(p.Barriers)
		p.Barriers = append(p.Barriers, desired.Barrier{Task: chosen.task, Label: chosen.label(), Servers: servers, Required: need, RequiresAll: chosen.require == 0})
		return b.barriers[chosen], true
	}
	return 0, false
}

func (b *taskBuilder) reportEmpty(chosen selection, selector optional[string]) {
	var names []string
	if chosen.kind == "pool" {
		names = b.file.Pools.Keys()
	} else {
		for _, server := range b.spec.Desired.Servers {
			names = append(names, chosen.of(server))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if slices.Contains(names, chosen.name) {
		b.problems.Add(selector.At(), "%s %s does not run %s; add the task there, or change this dependency", chosen.kind, chosen.name, chosen.task)
		return
	}
	b.problems.Add(selector.At(), "unknown %s %q%s", chosen.kind, chosen.name, text.Suggest(chosen.name, names))
}

// awaitAddresses makes tasks that look at other servers wait until those have addresses,
// and count as changed when what they see does.
func (b *taskBuilder) awaitAddresses(members []member) {
	p := &b.spec.Desired
	if !slices.ContainsFunc(p.Tasks, func(task desired.Task) bool { return task.UsesServers || task.UsesNodeConfig }) {
		return
	}
	barrier := desired.Barrier{Label: "the other servers' addresses"}
	var roster []payload.Server
	for i, server := range p.Servers {
		if members[i].prefix != "" {
			continue
		}
		roster = append(roster, payload.NewServer(server.Host, server.Address, server.PrivateAddress))
		if server.Hetzner != nil {
			barrier.Servers, barrier.Required = append(barrier.Servers, i), barrier.Required+1
		}
	}
	servers := digestOf(roster)
	for i := range p.Tasks {
		task := &p.Tasks[i]
		if task.UsesServers {
			task.Content = digestOf([]digest.Digest{task.Content, servers})
		}
		if barrier.Required > 0 && (task.UsesServers || task.UsesNodeConfig) {
			task.Awaits = append(task.Awaits, len(p.Barriers))
		}
		task.HasInputs = task.HasInputs || task.UsesNodeConfig || task.UsesServers && (barrier.Required > 0 || b.file.Enrollment.Valid)
	}
	if barrier.Required > 0 {
		p.Barriers = append(p.Barriers, barrier)
	}
}
