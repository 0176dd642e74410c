package ledger

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Decision is a final status, or Waiting with the operation to run. Waiting with no operation
// means that it depends on the task's inputs: ask DecideByInputs once they are known.
type Decision struct {
	Status dag.Status
	Op     op.Op
}

// NeedsProbe reports whether an unknown task must be probed, and not decided about. After a failed change it need not:
// the host is known not to have what the spec says, so the change is made again.
func NeedsProbe(step dag.Step, entry Entry) bool {
	repeatable := entry.Incomplete && step.OnChange != ""
	return step.Operation == op.Install && entry.IsUnverified() && !repeatable
}

// ChangedFacts returns the facts that a completed task has read, and that are different now.
func ChangedFacts(step dag.Step, entry Entry, now facts.Snapshot) []string {
	if step.Operation != op.Install || step.IgnoresChanges || entry.State != Completed {
		return nil
	}
	return entry.Facts.Changed(now)
}

// Decide takes an entry with no open attempt.
func Decide(step dag.Step, entry Entry, force bool) Decision {
	completed := entry.State == Completed
	switch step.Operation {
	case "":
		if completed {
			return Decision{Status: dag.Skipped}
		}
		return Decision{Status: dag.NotRun}
	case op.Install:
		switch {
		case entry.Incomplete && (completed || entry.IsUnverified()):
			return DecideChanged(step)
		case !completed:
		case step.IgnoresChanges:
			return Decision{Status: dag.Skipped}
		case entry.Content != step.Content:
			return DecideChanged(step)
		case step.HasInputs:
			return Decision{Status: dag.Waiting}
		default:
			return Decision{Status: dag.Skipped}
		}
	case op.Delete:
		if !entry.HasRun() && !force {
			return Decision{Status: dag.Skipped}
		}
	default:
	}
	return Decision{Status: dag.Waiting, Op: step.Operation}
}

// DecideByInputs decides about a completed task whose secrets, uploads or received outputs hash to inputs.
// An entry that was completed by hand has no hash, and is taken to be current.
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

// ExplainIncomplete says why a task is outdated whose last change failed, and which no apply runs again.
func ExplainIncomplete(server, task string) string {
	return fmt.Sprintf("its last change did not succeed; run slipway task reinstall %[2]s --server %[1]s "+
		"or, once the host is right, slipway state set %[2]s completed --server %[1]s", server, task)
}
