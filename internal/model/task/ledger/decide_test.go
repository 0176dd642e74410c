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
	installed := Entry{State: Completed, Version: Version{Content: "v1"}}
	run := func(operation op.Op) Decision { return Decision{Status: dag.Waiting, Op: operation} }
	skip := Decision{Status: dag.Skipped}
	install := func(content digest.Digest, onChange op.Op) dag.Work {
		return dag.Work{Operation: op.Install, Content: content, OnChange: onChange}
	}
	withInputs := dag.Work{Operation: op.Install, Content: "v1", HasInputs: true}

	for name, test := range map[string]struct {
		work  dag.Work
		entry Entry
		force bool
		want  Decision
	}{
		"new":                     {install("v1", ""), Entry{State: Pending}, false, run(op.Install)},
		"failed":                  {install("v1", ""), Entry{State: Failed}, false, run(op.Install)},
		"completed":               {install("v1", op.Update), installed, false, skip},
		"changed":                 {install("v2", op.Update), installed, false, run(op.Update)},
		"changed, no update":      {install("v2", ""), installed, false, Decision{Status: dag.Outdated}},
		"inputs to compare":       {withInputs, installed, false, run("")},
		"a restart always runs":   {dag.Work{Operation: op.Restart}, Entry{}, false, run(op.Restart)},
		"delete, has never run":   {dag.Work{Operation: op.Delete}, Entry{}, false, skip},
		"delete, forced":          {dag.Work{Operation: op.Delete}, Entry{}, true, run(op.Delete)},
		"left alone, completed":   {dag.Work{}, installed, false, skip},
		"left alone, still to do": {dag.Work{}, Entry{}, false, Decision{Status: dag.NotRun}},
	} {
		assert.Equal(t, test.want, Decide(dag.Step{Work: test.work}, test.entry, test.force), name)
	}
}

func TestAFailedChangeIsRepeatedEvenIfTheSpecHasGoneBack(t *testing.T) {
	updatable := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v1", OnChange: op.Update}}
	frozen := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v1", IgnoresChanges: true}}
	for _, state := range []State{Completed, Unknown} {
		entry := Entry{State: state, Incomplete: true, Version: Version{Content: "v1"}}

		assert.False(t, NeedsProbe(updatable, entry))
		assert.Equal(t, Decision{Status: dag.Waiting, Op: op.Update}, Decide(updatable, entry, false))

		assert.Equal(t, state == Unknown, NeedsProbe(frozen, entry))
		assert.Equal(t, Decision{Status: dag.Outdated}, Decide(frozen, entry, false))
	}
}

func TestATaskThatIgnoresChangesIsSkipped(t *testing.T) {
	entry := Entry{State: Completed, Version: Version{Content: "v1", Facts: ".Server.Role=1"}}
	step := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v2", HasInputs: true}}
	assert.Equal(t, []string{".Server.Role"}, ChangedFacts(step, entry, ".Server.Role=2"))

	step.IgnoresChanges = true
	assert.Empty(t, ChangedFacts(step, entry, ".Server.Role=2"))
	assert.Equal(t, Decision{Status: dag.Skipped}, Decide(step, entry, false))
}

// modelHost knows what is really installed. Decide and the ledger together must keep track of that.
type modelHost struct {
	ledger Ledger
	wanted Version
	// installed is nil if the task is not installed.
	installed *Version
	// mixed is true after a change that failed halfway.
	mixed bool
}

// run decides about an operation and records it. It returns the operation whose script ran, if any.
func (h *modelHost) run(operation, onChange op.Op, succeeds bool) op.Op {
	h.ledger.TrackTasks([]ListedTask{{Task: "t", Origin: Origin{Desired: "p", Content: h.wanted.Content}}})
	work := dag.Work{Operation: operation, OnChange: onChange, Content: h.wanted.Content, HasInputs: true}
	step := dag.Step{Task: "t", Work: work}

	decision := Decide(step, h.ledger.Entry("t"), false)
	if decision == (Decision{Status: dag.Waiting}) {
		decision = DecideByInputs(step, h.ledger.Entry("t"), h.wanted.Inputs)
	}
	if decision.Op == "" {
		return ""
	}

	h.ledger.StartAttempt("t", "default", Attempt{Operation: decision.Op, Version: h.wanted}, "n", Cause{})
	h.ledger.EndAttempt("t", h.runScript(decision.Op, succeeds), Cause{})
	return decision.Op
}

func (h *modelHost) runScript(operation op.Op, succeeds bool) Outcome {
	installs := operation == op.Install || operation == op.Update && h.installed != nil
	switch {
	case installs && succeeds:
		h.installed = new(h.wanted)
		h.mixed = false
	case operation == op.Install, operation == op.Reinstall, operation == op.Delete && succeeds:
		h.installed = nil
	case operation == op.Update, operation == op.Delete:
		h.mixed = true
	}

	if succeeds {
		return Outcome{Kind: Exited}
	}
	return Outcome{Kind: Exited, ExitCode: 1}
}

// neededOperation is what an apply has to run to bring the host up to date.
func (h *modelHost) neededOperation(onChange op.Op) op.Op {
	switch {
	case h.installed == nil:
		return op.Install
	case *h.installed == h.wanted && !h.mixed:
		return ""
	default:
		return onChange
	}
}

func TestTheLedgerAgreesWithTheHostAfterRandomOperations(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		host := modelHost{wanted: Version{Content: "c", Inputs: "i"}}
		onChange := []op.Op{"", op.Update, op.Install}[random.IntN(3)]
		for range 40 {
			// With so few versions, the spec often goes back to an earlier one.
			switch random.IntN(6) {
			case 0:
				host.wanted.Content = []digest.Digest{"c", "d"}[random.IntN(2)]
			case 1:
				host.wanted.Inputs = []digest.Digest{"i", "j"}[random.IntN(2)]
			case 2, 3:
				want := host.neededOperation(onChange)
				succeeds := random.IntN(3) > 0
				require.Equal(t, want, host.run(op.Install, onChange, succeeds), "seed %d: apply runs what is needed", seed)
				if succeeds {
					require.Empty(t, host.run(op.Install, onChange, true), "seed %d: a second apply runs nothing", seed)
				}
			default:
				otherThanInstall := op.Op(op.Names()[1+random.IntN(6)])
				host.run(otherThanInstall, "", random.IntN(2) == 0)
			}
			require.Equal(t, host.installed != nil, host.ledger.Entry("t").State == Completed, "seed %d", seed)
		}
	}
}
