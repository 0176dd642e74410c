package tasks

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Planner decides what to do about each step, by comparing it with the ledger. The rules themselves are in package
// ledger. Most steps are decided without I/O. The others stay undecided until their dependencies are complete, and
// are then resolved by a probe or by a comparison of their inputs.
type Planner struct {
	env    jobenv.Env
	inputs Inputs

	ledger  *ledger.Ledger
	steps   *Steps
	markers *Markers
}

// Track makes the ledger list the job's tasks, and carries the entries of renamed tasks over to their new names.
func (p *Planner) Track(ctx workflow.Context) {
	listed := make([]ledger.ListedTask, len(p.steps.list))
	for i, step := range p.steps.list {
		listed[i] = ledger.ListedTask{Task: step.Task, Origin: p.origin(step)}
		if step.RenamedFrom != "" {
			p.ledger.Rename(step.RenamedFrom, step.Task, p.env.Cause(ctx))
		}
	}
	p.ledger.TrackTasks(listed)
}

// origin returns where a step's files and secrets are to be found.
func (p *Planner) origin(step dag.Step) ledger.Origin {
	// Only a run that works on a task has its secrets and its profile. Any other keeps the origin that is known.
	known := p.ledger.Entry(step.Task).Origin
	isWorkedOn := !p.inputs.Excluded && step.Operation != ""
	if !isWorkedOn && known.Desired != "" {
		return known
	}

	// A stored step is not in this run's desired state. With no origin, its entry keeps the one that it has.
	if step.Stored {
		return ledger.Origin{}
	}
	return ledger.Origin{
		Desired:     p.env.Run.Desired,
		Credentials: p.env.Run.Credentials,
		Task:        step.Index,
		Content:     step.Content,
	}
}

// SkipAll skips every step, for an operation that runs no tasks. It clears the steps' operations in the assignment,
// so that they do not count in the run's totals.
func (p *Planner) SkipAll() {
	for i := range p.steps.list {
		p.steps.list[i].Operation = ""
		p.steps.setStatus(i, dag.Skipped)
	}
}

// DecideAll decides every waiting step that can be decided without I/O.
func (p *Planner) DecideAll() {
	for i := range p.steps.list {
		p.decide(i)
	}
}

// StartOver forgets all progress and decides every step again, for a host that has been reinstalled.
func (p *Planner) StartOver() {
	p.ledger.Reset()
	for i := range p.steps.list {
		p.steps.setStatus(i, dag.Waiting)
		p.decide(i)
	}
}

// RolloutLimit reports whether any step that is left needs a rollout slot, and returns the strictest of their limits.
// An undecided step counts toward the limit, since it may turn out to have changed.
func (p *Planner) RolloutLimit() (limit dag.Limit, needsSlot bool) {
	for i, step := range p.steps.list {
		if p.steps.status(i).IsFinal() {
			continue
		}
		if p.needsSlot(i) {
			needsSlot = true
		}
		if p.needsSlot(i) || p.steps.isUndecided(i) {
			limit = limit.Stricter(step.Rollout)
		}
	}
	return limit, needsSlot
}

// needsSlot reports whether a step would change something that is in use.
func (p *Planner) needsSlot(i int) bool {
	if p.steps.isUndecided(i) {
		return false
	}

	step := p.steps.list[i]
	isInstalled := p.ledger.Entry(step.Task).State == ledger.Completed
	return p.inputs.InService() || step.Disruptive || isInstalled
}

// decide sets a waiting step's status and operation, unless an earlier job has left its attempt open.
func (p *Planner) decide(i int) {
	step := p.steps.list[i]
	if p.inputs.Excluded && step.Operation != op.Delete {
		step.Operation = ""
	}

	entry := p.ledger.Entry(step.Task)
	awaitsOutcome := entry.HasOpenAttempt() && step.Operation != ""
	if p.steps.status(i) != dag.Waiting || awaitsOutcome {
		return
	}
	if p.needsProbe(step) {
		p.steps.state(i).Op = ""
		return
	}

	if step.Operation == op.Install {
		p.ledger.Unblock(step.Task)
	}
	decision := p.evaluate(step, entry)
	if p.inputs.Excluded {
		// An excluded server only reports, so the decision leaves no trace in its ledger.
		p.setDecision(i, decision)
		return
	}
	p.recordDecision(i, decision)
}

// needsProbe reports whether a step's task is in an unknown state that a probe must clear up. If --rerun names the
// task, that holds even where a failed change would otherwise be run again without a probe.
func (p *Planner) needsProbe(step dag.Step) bool {
	entry := p.ledger.Entry(step.Task)
	if !p.inputs.VerifiesTasks || p.isRerunAllowed(step.Task) {
		entry.Incomplete = false
	}
	return ledger.NeedsProbe(step, entry)
}

func (p *Planner) isRerunAllowed(task string) bool {
	return slices.Contains(p.inputs.Rerun, task)
}

// evaluate applies the ledger's rules to a step, with all that the workflow knows without I/O.
func (p *Planner) evaluate(step dag.Step, entry ledger.Entry) ledger.Decision {
	if !p.inputs.VerifiesTasks {
		entry.Incomplete = false
	}
	if len(ledger.ChangedFacts(step, entry, p.facts(step))) > 0 {
		return ledger.DecideChanged(step)
	}
	return ledger.Decide(step, entry, p.env.IsForced(cluster.Task))
}

// facts returns the facts that a step's templates and scripts would read at present.
func (p *Planner) facts(step dag.Step) facts.Snapshot {
	publicIP, privateIP := p.env.Addresses()
	values := facts.Values{
		Task:       step.Task,
		Profile:    step.Profile,
		ParamTypes: step.ParamTypes,
		Servers:    p.inputs.ServersHash,
		Host:       p.env.Host,
		PublicIP:   publicIP,
		PrivateIP:  privateIP,
	}
	return values.Snapshot(step.Reads)
}

func (p *Planner) setDecision(i int, decision ledger.Decision) {
	p.steps.setStatus(i, decision.Status)
	p.steps.state(i).Op = decision.Op
}

// recordDecision sets a step's decision. For a task that is installed, it also records in the ledger whether the task
// is still current.
func (p *Planner) recordDecision(i int, decision ledger.Decision) {
	p.setDecision(i, decision)

	step := p.steps.list[i]
	entry := p.ledger.Find(step.Task)
	isInstalled := entry != nil && entry.State == ledger.Completed
	isUndecided := decision == ledger.Decision{Status: dag.Waiting}
	if step.Operation != op.Install || !isInstalled || isUndecided {
		return
	}

	entry.Outdated = decision.Status != dag.Skipped
	if !entry.Outdated && !step.IgnoresChanges {
		entry.Facts = p.facts(step)
	}
	if decision.Status == dag.Outdated && entry.Incomplete {
		p.steps.state(i).Reason = ledger.ExplainIncomplete(p.env.Server, step.Task)
	}
	p.clearIncompleteInOldHistory(step.Task)
}

// clearIncompleteInOldHistory is for replaying a job that was recorded without VerifiesTasks. The ledger sets
// Incomplete during that replay, although the job knew no such flag. A task that the job took to be current must not
// look changed afterwards.
func (p *Planner) clearIncompleteInOldHistory(task string) {
	if p.inputs.VerifiesTasks {
		return
	}

	entry := p.ledger.Find(task)
	if entry != nil && !entry.Outdated {
		entry.Incomplete = false
	}
}

// blockDependents ends the steps whose dependencies will not complete. An installed task that was only to be compared
// is skipped, and stays as it is in the ledger. That can unblock others, so the steps are ended one at a time.
func (p *Planner) blockDependents(ctx workflow.Context) {
	for {
		blocked := p.steps.scheduler().BlockedSteps()
		if len(blocked) == 0 {
			return
		}

		i := blocked[0].Step
		if p.isOnlyCompared(i) {
			p.steps.setStatus(i, dag.Skipped)
			continue
		}

		reason := blocked[0].Reason
		state := p.steps.state(i)
		p.steps.setStatus(i, dag.Blocked)
		state.Reason = text.Line(reason, ledger.MaxReason)
		p.ledger.Block(p.steps.list[i].Task, reason, state.Op == op.Install, p.env.Cause(ctx))
	}
}

// isOnlyCompared reports whether a step's task is installed, and is not known to have changed.
func (p *Planner) isOnlyCompared(i int) bool {
	return p.steps.isUndecided(i) && p.ledger.Entry(p.steps.list[i].Task).State == ledger.Completed
}
