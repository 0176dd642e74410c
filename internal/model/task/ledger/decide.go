package ledger

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Decision says what a run does about a step. It has one of three forms:
//
//   - A final status: nothing runs.
//   - Waiting, with an operation: that operation runs.
//   - Waiting, with no operation: it depends on the task's inputs. Call [DecideByInputs] once they are known.
type Decision struct {
	Status dag.Status
	Op     op.Op
}

// Decide compares a step with the task's entry, which must have no open attempt.
// With force, a delete also runs for a task that has never run on this server.
func Decide(step dag.Step, entry Entry, force bool) Decision {
	switch {
	case step.Operation == "" && entry.State == Completed:
		return Decision{Status: dag.Skipped}
	case step.Operation == "":
		return Decision{Status: dag.NotRun}
	case step.Operation == op.Install:
		return decideInstall(step, entry)
	case step.Operation == op.Delete && !entry.HasRun() && !force:
		return Decision{Status: dag.Skipped}
	default:
		return Decision{Status: dag.Waiting, Op: step.Operation}
	}
}

func decideInstall(step dag.Step, entry Entry) Decision {
	switch {
	case entry.Incomplete && (entry.State == Completed || entry.IsUnverified()):
		// After a failed change the host has no known version, so even the old version in the spec is a change.
		return DecideChanged(step)
	case entry.State != Completed:
		return Decision{Status: dag.Waiting, Op: op.Install}
	case step.IgnoresChanges:
		return Decision{Status: dag.Skipped}
	case entry.Content != step.Content:
		return DecideChanged(step)
	case step.HasInputs:
		return Decision{Status: dag.Waiting}
	default:
		return Decision{Status: dag.Skipped}
	}
}

// DecideByInputs decides about a completed task whose secrets, uploads and received outputs hash to inputs.
// An entry that a user has set to completed has no hash, and counts as up to date.
func DecideByInputs(step dag.Step, entry Entry, inputs digest.Digest) Decision {
	if entry.Inputs == inputs || entry.Inputs == "" {
		return Decision{Status: dag.Skipped}
	}
	return DecideChanged(step)
}

// DecideChanged decides about a completed task that has changed.
func DecideChanged(step dag.Step) Decision {
	if step.OnChange == "" {
		return Decision{Status: dag.Outdated}
	}
	return Decision{Status: dag.Waiting, Op: step.OnChange}
}

// NeedsProbe reports whether an unknown task must be probed before [Decide] is asked about it.
// A failed change that can be repeated needs no probe, because the host is known not to have what the spec says.
func NeedsProbe(step dag.Step, entry Entry) bool {
	canRepeatChange := entry.Incomplete && step.OnChange != ""
	return step.Operation == op.Install && entry.IsUnverified() && !canRepeatChange
}

// ChangedFacts returns the facts that a completed task has read, and that have another value in current.
func ChangedFacts(step dag.Step, entry Entry, current facts.Snapshot) []string {
	if step.Operation != op.Install || step.IgnoresChanges || entry.State != Completed {
		return nil
	}
	return entry.Facts.Changed(current)
}

// ExplainIncomplete says what to do about a task whose last change failed, and which no apply will run again because
// it has no on_change operation.
func ExplainIncomplete(server, task string) string {
	return fmt.Sprintf("its last change did not succeed; run slipway task reinstall %[2]s --server %[1]s "+
		"or, once the host is right, slipway state set %[2]s completed --server %[1]s", server, task)
}
