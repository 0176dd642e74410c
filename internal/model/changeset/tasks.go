package changeset

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// taskPlanner decides what each selected server does about each of its tasks.
type taskPlanner struct {
	tasks          []desired.Task
	facts          Facts
	changedSecrets []string
	reruns         []string

	// usedReruns has the values of --rerun that have matched an unknown task.
	usedReruns map[string]bool
}

// taskDecision is the operation to run for a task, and the reason to show. An outdated task has only a reason.
// The zero value means that the task is up to date.
type taskDecision struct {
	operation string
	reason    string
}

// serverTask is a task on one server.
type serverTask struct {
	server string
	task   *desired.Task
}

// planTasks lists the tasks that would run, and those that are outdated.
func planTasks(in Input, servers roster, out *draft) {
	p := taskPlanner{
		tasks:          in.Desired.Tasks,
		facts:          in.Facts,
		changedSecrets: in.ChangedSecrets,
		reruns:         in.Rerun,
		usedReruns:     map[string]bool{},
	}
	list := taskList{positions: map[taskGroup]int{}}

	var upToDate []serverTask
	for _, s := range servers.inSpec().selected() {
		entries := startingLedger(s)
		for _, index := range s.want.Tasks {
			task := serverTask{server: s.Name, task: &p.tasks[index]}
			decision := p.decide(s, index, entryFor(task.task, entries))
			if decision == (taskDecision{}) {
				upToDate = append(upToDate, task)
			} else {
				list.add(task, decision)
			}
		}
	}

	createsServers := slices.ContainsFunc(servers, func(s *server) bool { return s.work.Create != nil })
	list.addDependents(upToDate, createsServers)
	checkOutputs(p.tasks, servers, &list, out)
	out.Tasks = append(out.Tasks, list.changes...)

	for _, name := range p.reruns {
		if !p.usedReruns[name] {
			out.refuse("--rerun takes a task that is unknown on a selected server, as TASK or SERVER/TASK, and %q is none; "+
				"see slipway status", name)
		}
	}
}

// startingLedger returns the ledger that a server's tasks start from. A new server has only what its image holds.
func startingLedger(s *server) *ledger.Ledger {
	if s.work.Create == nil {
		return &s.record.Ledger
	}
	fresh := &ledger.Ledger{}
	for _, baked := range s.work.Create.BakedTasks {
		entry := ledger.Entry{Task: baked.Task, State: ledger.Completed}
		entry.Content = baked.Content
		fresh.Entries = append(fresh.Entries, entry)
	}
	return fresh
}

// entryFor returns a task's entry, which is under its former name if this request renames it.
func entryFor(task *desired.Task, entries *ledger.Ledger) ledger.Entry {
	entry := entries.Entry(task.Name)
	if entry.HasRun() || task.RenamedFrom == "" {
		return entry
	}
	former := entries.Entry(task.RenamedFrom)
	if former.HasRun() {
		return former
	}
	return entry
}

func (p *taskPlanner) decide(s *server, index int, entry ledger.Entry) taskDecision {
	task := &p.tasks[index]
	if entry.HasOpenAttempt() {
		return taskDecision{operation: string(entry.Last.Operation), reason: "its last attempt's outcome is read first"}
	}

	if entry.IsUnverified() && task.Operation == op.Install {
		p.allowRerun(s, task)
		if slices.Contains(s.work.Rerun, task.Name) {
			const reason = "it is unknown, and --rerun names it; unless it probes as ready"
			return taskDecision{operation: string(op.Install), reason: reason}
		}
	}
	if ledger.NeedsProbe(dag.Step{Work: task.Work}, entry) {
		reason := "it is unknown; unless it probes as ready, it runs again only with --rerun " + task.Name
		return taskDecision{operation: ProbeOperation, reason: reason}
	}

	decision, whatChanged := p.compare(s, index, entry)
	if decision.Status == dag.Outdated {
		return taskDecision{reason: explainOutdated(s, task, entry, whatChanged)}
	}

	result := taskDecision{operation: string(decision.Op)}
	if decision.Op == "" || task.Operation != op.Install {
		return result
	}
	if entry.State == ledger.Completed || entry.IsUnverified() {
		result.reason = whatChanged
	} else if entry.State == ledger.Failed {
		result.reason = "it failed before"
	}
	return result
}

// allowRerun lets the server install an unknown task again, if --rerun names it.
func (p *taskPlanner) allowRerun(s *server, task *desired.Task) {
	for _, rerun := range p.reruns {
		serverName, taskName, isQualified := strings.Cut(rerun, "/")
		matchesHere := isQualified && serverName == s.Name && ledger.SameTask(taskName, task.Name)
		matchesEverywhere := ledger.SameTask(rerun, task.Name)
		if matchesHere || matchesEverywhere {
			p.usedReruns[rerun] = true
			s.work.Rerun = append(s.work.Rerun, task.Name)
		}
	}
}

// compare returns the decision that the server's workflow will come to. For an installed task, it also says what has
// changed.
func (p *taskPlanner) compare(s *server, index int, entry ledger.Entry) (decision ledger.Decision, whatChanged string) {
	task := &p.tasks[index]
	step := dag.Step{Work: task.Work}
	decision = ledger.Decide(step, entry, false)
	if entry.Incomplete {
		return decision, "its last change did not succeed"
	}
	dependsOnInputs := decision == ledger.Decision{Status: dag.Waiting}
	if !dependsOnInputs && decision.Status != dag.Skipped {
		return decision, "it has changed"
	}

	// The task's files and parameters are as installed. That leaves its inputs and facts, which a server that has yet
	// to be created does not have.
	skipped := ledger.Decision{Status: dag.Skipped}
	if s.work.Create != nil {
		return skipped, ""
	}
	if dependsOnInputs && slices.Contains(s.record.ChangedInputs, task.Name) {
		return ledger.DecideChanged(step), p.explainChangedInputs(task)
	}
	changedFacts := p.changedFacts(s, index, entry)
	if len(changedFacts) > 0 {
		return ledger.DecideChanged(step), "it reads " + text.List(changedFacts) + ", which has changed"
	}
	return skipped, ""
}

func explainOutdated(s *server, task *desired.Task, entry ledger.Entry, whatChanged string) string {
	switch {
	case entry.Incomplete:
		return ledger.ExplainIncomplete(s.Name, task.Name)
	case s.work.Create != nil:
		return "it has changed since the image was built, and has no update.sh; run slipway image build first"
	default:
		return whatChanged + ", but has no update.sh; add one, or set on_change to install or ignore"
	}
}

func (p *taskPlanner) explainChangedInputs(task *desired.Task) string {
	var secrets []string
	for _, param := range task.Params {
		if slices.Contains(p.changedSecrets, param.Secret) {
			secrets = append(secrets, param.Secret)
		}
	}
	if len(secrets) == 0 {
		return "a secret, an upload or an output that it receives has changed"
	}
	return "its secret " + text.List(secrets) + " has changed"
}

// changedFacts returns the facts that an installed task has read, and that the request would change.
func (p *taskPlanner) changedFacts(s *server, index int, entry ledger.Entry) []string {
	if p.facts.Reads == nil {
		return nil
	}
	task := &p.tasks[index]
	reads := p.facts.Reads[index]

	// An entry without facts is taken to have read those of the last apply. The server's workflow assumes the same.
	if entry.Facts == "" && s.record.Host.Name != "" {
		applied := facts.Values{
			Task:      entry.Task,
			Host:      s.record.Host,
			PublicIP:  s.record.PublicIP,
			PrivateIP: s.record.PrivateIP,
		}
		entry.Facts = applied.Snapshot(reads)
	}

	publicIP, privateIP := expectedAddresses(s)
	expected := facts.Values{
		Task:       task.Name,
		Profile:    task.Profile,
		ParamTypes: facts.HashParamTypes(task),
		Servers:    p.facts.Servers,
		Host:       s.want.Host,
		PublicIP:   publicIP,
		PrivateIP:  privateIP,
	}
	return ledger.ChangedFacts(dag.Step{Work: task.Work}, entry, expected.Snapshot(reads))
}

// expectedAddresses returns the addresses that a server which is not replaced will have after the run.
func expectedAddresses(s *server) (publicIP, privateIP string) {
	switch {
	case s.want.Hetzner == nil:
		return s.want.Address, s.want.PrivateAddress
	case s.live == nil:
		return s.record.PublicIP, s.record.PrivateIP
	case joinsNetwork(s):
		// The address is not known yet. Any text that is not an address makes the fact count as changed.
		return s.live.IPv4, "one that it has yet to get"
	default:
		return s.live.IPv4, s.live.PrivateIP(s.work.Network.ID)
	}
}
