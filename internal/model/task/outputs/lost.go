package outputs

import (
	"fmt"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// ExplainLost says how to get an output back from a task that was adopted or recovered, and whose outputs the state
// therefore lacks.
func ExplainLost(output, server string, producer ledger.Entry, hasUpdateScript bool) string {
	// An update that has run since, and has not written the output, would not write it the next time either.
	wasUpdated := producer.Last.Operation == op.Update && producer.Last.State == ledger.Completed

	advice := "have its update.sh write the output, or run slipway task reinstall"
	if hasUpdateScript && !wasUpdated {
		advice = "run slipway task update"
	}
	return fmt.Sprintf("this state lacks the output %[1]s of %[2]s on %[3]s, whose install it has not seen; "+
		"%[4]s %[2]s --server %[3]s, then slipway apply", output, producer.Task, server, advice)
}
