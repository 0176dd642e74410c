package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestAStepIsFailedIfItRedoesAFailedChange(t *testing.T) {
	installedAndThen := func(operation op.Op, state ledger.State) ledger.Entry {
		return ledger.Entry{State: ledger.Completed, Last: ledger.Attempt{Operation: operation, State: state}}
	}
	tests := map[string]struct {
		step  op.Op
		entry ledger.Entry
		want  bool
	}{
		"an install after one that failed":          {op.Install, ledger.Entry{State: ledger.Failed}, true},
		"an install after one that worked":          {op.Install, installedAndThen(op.Install, ledger.Completed), false},
		"an install after an update that was lost":  {op.Install, installedAndThen(op.Update, ledger.Unknown), true},
		"an install after another script was lost":  {op.Install, installedAndThen("restart", ledger.Unknown), false},
		"another script after that one failed":      {"restart", installedAndThen("restart", ledger.Failed), true},
		"another script after a third one failed":   {"restart", installedAndThen("backup", ledger.Failed), false},
		"a step with no operation, after a failure": {"", ledger.Entry{State: ledger.Failed}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.entry.Task = "app"
			serverLedger := &ledger.Ledger{Entries: []ledger.Entry{test.entry}}
			steps := []dag.Step{{Task: "app", Work: dag.Work{Operation: test.step}}}

			assert.Equal(t, test.want, len(FailedSteps(serverLedger, steps)) == 1)
		})
	}
}
