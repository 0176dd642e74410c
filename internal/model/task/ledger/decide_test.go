package ledger

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestDecide(t *testing.T) {
	done := Entry{State: Completed, Version: Version{Content: "v1"}}
	run := func(operation op.Op) Decision { return Decision{Status: dag.Waiting, Op: operation} }
	for name, c := range map[string]struct {
		work  dag.Work
		entry Entry
		force bool
		want  Decision
	}{
		"new":                 {dag.Work{Operation: op.Install}, Entry{State: Pending}, false, run(op.Install)},
		"failed":              {dag.Work{Operation: op.Install}, Entry{State: Failed}, false, run(op.Install)},
		"completed":           {dag.Work{Operation: op.Install, Content: "v1", OnChange: op.Update}, done, false, Decision{Status: dag.Skipped}},
		"changed":             {dag.Work{Operation: op.Install, Content: "v2", OnChange: op.Update}, done, false, run(op.Update)},
		"changed, no update":  {dag.Work{Operation: op.Install, Content: "v2"}, done, false, Decision{Status: dag.Outdated}},
		"inputs to compare":   {dag.Work{Operation: op.Install, Content: "v1", HasInputs: true}, done, false, run("")},
		"restart, not gated":  {dag.Work{Operation: op.Restart}, Entry{}, false, run(op.Restart)},
		"delete, unrecorded":  {dag.Work{Operation: op.Delete}, Entry{}, false, Decision{Status: dag.Skipped}},
		"delete, forced":      {dag.Work{Operation: op.Delete}, Entry{}, true, run(op.Delete)},
		"left alone, done":    {dag.Work{}, done, false, Decision{Status: dag.Skipped}},
		"left alone, pending": {dag.Work{}, Entry{}, false, Decision{Status: dag.NotRun}},
	} {
		assert.Equal(t, c.want, Decide(dag.Step{Work: c.work}, c.entry, c.force), name)
	}
}

// host is the model: what is really installed, which the gate and the ledger together must keep track of.
type host struct {
	ledger    Ledger
	installed *Version
	wanted    Version
	// mixed is true after a change that failed halfway.
	mixed bool
}

// run puts one operation through the gate and the ledger, and returns the script that ran, if any.
func (h *host) run(operation, onChange op.Op, succeeds bool) op.Op {
	h.ledger.TrackTasks([]ListedTask{{Task: "t", Origin: Origin{Desired: "p", Content: h.wanted.Content}}})
	step := dag.Step{Task: "t", Work: dag.Work{Operation: operation, OnChange: onChange, Content: h.wanted.Content, HasInputs: true}}
	decision := Decide(step, h.ledger.Entry("t"), false)
	if decision == (Decision{Status: dag.Waiting}) {
		decision = DecideByInputs(step, h.ledger.Entry("t"), h.wanted.Inputs)
	}
	if decision.Op == "" {
		return ""
	}
	outcome := Outcome{Kind: Exited, ExitCode: 1}
	switch {
	case succeeds && (decision.Op == op.Install || decision.Op == op.Update && h.installed != nil):
		h.installed, h.mixed = new(h.wanted), false
	case decision.Op == op.Install, decision.Op == op.Reinstall, decision.Op == op.Delete && succeeds:
		h.installed = nil
	case decision.Op == op.Update, decision.Op == op.Delete:
		h.mixed = true
	}
	if succeeds {
		outcome.ExitCode = 0
	}
	h.ledger.StartAttempt("t", "default", Attempt{Operation: decision.Op, Version: h.wanted}, "n", Cause{})
	h.ledger.EndAttempt("t", outcome, Cause{})
	return decision.Op
}

func TestRandomHistoriesKeepTheLedgerTrue(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := host{wanted: Version{Content: "c", Inputs: "i"}}
		onChange := []op.Op{"", op.Update, op.Install}[random.IntN(3)]
		for range 40 {
			switch random.IntN(6) {
			// With so few versions, the spec often goes back to an earlier one.
			case 0:
				h.wanted.Content = []digest.Digest{"c", "d"}[random.IntN(2)]
			case 1:
				h.wanted.Inputs = []digest.Digest{"i", "j"}[random.IntN(2)]
			case 2, 3:
				want := op.Install
				if h.installed != nil && *h.installed == h.wanted && !h.mixed {
					want = ""
				} else if h.installed != nil {
					want = onChange
				}
				succeeds := random.IntN(3) > 0
				require.Equal(t, want, h.run(op.Install, onChange, succeeds), "seed %d: apply runs just what is needed", seed)
				if succeeds {
					require.Empty(t, h.run(op.Install, onChange, true), "seed %d: a second apply runs nothing", seed)
				}
			default:
				h.run(op.Op(op.Names()[1+random.IntN(6)]), "", random.IntN(2) == 0)
			}
			require.Equal(t, h.installed != nil, h.ledger.Entry("t").State == Completed, "seed %d", seed)
		}
	}
}
