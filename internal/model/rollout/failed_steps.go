package rollout

import (
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// FailedSteps returns the indexes of the steps that would repeat or undo a change that a server's ledger has as failed.
// An attempt that never ended counts as failed.
func FailedSteps(serverLedger *ledger.Ledger, steps []dag.Step) []int {
	var failed []int
	for i, step := range steps {
		if redoesFailedChange(step.Operation, serverLedger.Entry(step.Task)) {
			failed = append(failed, i)
		}
	}
	return failed
}

func redoesFailedChange(operation op.Op, entry ledger.Entry) bool {
	switch operation {
	case "":
		return false
	case op.Install:
		// An install step also stands for the update that a changed task gets.
		return entry.ChangeFailed() || (entry.HasOpenAttempt() && entry.Last.Operation.IsInstallOrUpdate())
	default:
		lastFailed := entry.Last.State == ledger.Failed || entry.HasOpenAttempt()
		return lastFailed && entry.Last.Operation == operation
	}
}
