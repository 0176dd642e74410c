package changeset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// ProbeOperation is the Operation of an unknown task that is only looked at.
const ProbeOperation = "probe"

// TaskChange is one thing that would be done about a task, on some servers.
type TaskChange struct {
	Task string `json:"task"`
	// Operation is empty for an outdated task, which is left as it is.
	Operation string   `json:"operation,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Servers   []string `json:"servers"`
}

// IsEmpty reports whether nothing differs. An outdated task does, although no apply can mend it.
func (p *ChangeSet) IsEmpty() bool { return len(p.Changes) == 0 && len(p.Tasks) == 0 }

// OutdatedCount counts the tasks that differ from the spec and cannot be updated, once for each server.
func (p *ChangeSet) OutdatedCount() (count int) {
	for _, task := range p.Tasks {
		if task.Operation == "" {
			count += len(task.Servers)
		}
	}
	return count
}

// HasOnlyOutdatedTasks reports whether outdated tasks are all that differs.
func (p *ChangeSet) HasOnlyOutdatedTasks() bool {
	runs := slices.ContainsFunc(p.Tasks, func(t TaskChange) bool { return t.Operation != "" })
	return len(p.Changes) == 0 && len(p.Tasks) > 0 && !runs
}

// OutdatedError is how an apply ends that leaves so many tasks outdated.
func OutdatedError(count int) error {
	return fmt.Errorf("%s left outdated; give each an update.sh or on_change: install, run slipway task reinstall TASK, "+
		"or set on_change: ignore to keep what is installed; after a failed change, "+
		"keep it with slipway state set TASK completed instead", text.Count(count, "task"))
}

func (b *builder) tasks() {
	used, groups := map[string]bool{}, map[[3]string]int{}
	add := func(server, task, operation, reason string) {
		key := [3]string{task, operation, reason}
		if _, known := groups[key]; !known {
			groups[key], b.out.Tasks = len(b.out.Tasks), append(b.out.Tasks, TaskChange{Task: task, Operation: operation, Reason: reason})
		}
		b.out.Tasks[groups[key]].Servers = append(b.out.Tasks[groups[key]].Servers, server)
	}
	type undecided struct {
		server string
		task   *desired.Task
	}
	var skipped []undecided
	for i, server := range b.Desired.Servers {
		if !b.Selected.Has(i) {
			continue
		}
		entries := b.ledgerOf(i)
		for _, index := range server.Tasks {
			task := &b.Desired.Tasks[index]
			operation, reason := b.decideTask(i, index, entries, used)
			if operation+reason != "" {
				add(server.Name, task.Name, operation, reason)
			} else if task.HasInputs && task.OnChange != "" && task.Operation == op.Install {
				skipped = append(skipped, undecided{server.Name, task})
			}
		}
	}
	running := map[string]bool{}
	for _, task := range b.out.Tasks {
		running[task.Task] = running[task.Task] || task.Operation != ""
	}
	buys := slices.ContainsFunc(b.orders, func(o ServerWork) bool { return o.Create != nil })
	for _, s := range skipped {
		if (s.task.UsesServers || s.task.UsesNodeConfig) && buys || slices.ContainsFunc(s.task.Params, func(p desired.Param) bool { return p.Output != nil && running[p.Output.Task] }) {
			add(s.server, s.task.Name, string(s.task.OnChange), "only if the outputs or addresses that it receives change")
		}
	}
	for _, name := range b.Rerun {
		if !used[name] {
			b.refuse("--rerun takes a task that is unknown on a selected server, as TASK or SERVER/TASK, and %q is none; see slipway status", name)
		}
	}
}

// ledgerOf returns the ledger that a server's tasks will start from.
func (b *builder) ledgerOf(i int) *ledger.Ledger {
	purchase := b.orders[i].Create
	if purchase == nil {
		return &b.Records[i].Ledger
	}
	fresh := &ledger.Ledger{}
	for _, baked := range purchase.BakedTasks {
		fresh.Entries = append(fresh.Entries, ledger.Entry{Task: baked.Task, State: ledger.Completed, Version: ledger.Version{Content: baked.Content}})
	}
	return fresh
}

func (b *builder) decideTask(i, index int, entries *ledger.Ledger, usedReruns map[string]bool) (operation, reason string) {
	task := &b.Desired.Tasks[index]
	entry, step := entries.Entry(task.Name), dag.Step{Work: task.Work}
	former := entries.Entry(task.RenamedFrom)
	if task.RenamedFrom != "" && !entry.HasRun() && former.HasRun() {
		entry = former
	}
	if entry.HasOpenAttempt() {
		return string(entry.Last.Operation), "its last attempt's outcome is read first"
	}
	if entry.IsUnverified() && task.Operation == op.Install && b.rerun(i, task, usedReruns) {
		return string(op.Install), "it is unknown, and --rerun names it; unless it probes as ready"
	}
	if ledger.NeedsProbe(step, entry) {
		return ProbeOperation, "it is unknown; unless it probes as ready, it runs again only with --rerun " + task.Name
	}
	decision, why := b.judge(i, index, entry)
	switch {
	case decision.Status == dag.Outdated && entry.Incomplete:
		return "", ledger.ExplainIncomplete(b.Roster[i].Name, task.Name)
	case decision.Status == dag.Outdated && b.orders[i].Create != nil:
		return "", "it has changed since the image was built, and has no update.sh; run slipway image build first"
	case decision.Status == dag.Outdated:
		return "", why + ", but has no update.sh; add one, or set on_change to install or ignore"
	case decision.Op == "" || task.Operation != op.Install:
		return string(decision.Op), ""
	case entry.State == ledger.Completed || entry.IsUnverified():
		return string(decision.Op), why
	case entry.State == ledger.Failed:
		return string(decision.Op), "it failed before"
	}
	return string(decision.Op), ""
}

// judge asks the gate about a task, and says what has changed if it is installed.
func (b *builder) judge(i, index int, entry ledger.Entry) (decision ledger.Decision, why string) {
	task := &b.Desired.Tasks[index]
	step := dag.Step{Work: task.Work}
	decision = ledger.Decide(step, entry, false)
	undecided := decision == ledger.Decision{Status: dag.Waiting}
	switch {
	case entry.Incomplete:
		return decision, "its last change did not succeed"
	case !undecided && decision.Status != dag.Skipped:
		return decision, "it has changed"
	case b.orders[i].Create != nil:
	case undecided && slices.Contains(b.Records[i].ChangedInputs, task.Name):
		return ledger.DecideChanged(step), b.explainInputs(task)
	default:
		changed := b.changedFacts(i, index, entry)
		if len(changed) > 0 {
			return ledger.DecideChanged(step), "it reads " + text.List(changed) + ", which has changed"
		}
	}
	return ledger.Decision{Status: dag.Skipped}, ""
}

// rerun orders an unknown task to be installed again if --rerun names it, and reports whether it does.
func (b *builder) rerun(i int, task *desired.Task, usedReruns map[string]bool) bool {
	for _, name := range b.Rerun {
		server, named, qualified := strings.Cut(name, "/")
		if qualified && server == b.Roster[i].Name && ledger.SameTask(named, task.Name) || ledger.SameTask(name, task.Name) {
			usedReruns[name], b.orders[i].Rerun = true, append(b.orders[i].Rerun, task.Name)
		}
	}
	return slices.Contains(b.orders[i].Rerun, task.Name)
}

func (b *builder) explainInputs(task *desired.Task) string {
	var names []string
	for _, param := range task.Params {
		if slices.Contains(b.ChangedSecrets, param.Secret) {
			names = append(names, param.Secret)
		}
	}
	if len(names) == 0 {
		return "a secret, an upload or an output that it receives has changed"
	}
	return "its secret " + text.List(names) + " has changed"
}
