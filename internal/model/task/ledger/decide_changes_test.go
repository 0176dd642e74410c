package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestAFailedChangeIsMadeAgainWhateverTheSpecSays(t *testing.T) {
	updatable := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v1", OnChange: op.Update}}
	fixed := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v1", IgnoresChanges: true}}
	for _, state := range []State{Completed, Unknown} {
		entry := Entry{State: state, Incomplete: true, Version: Version{Content: "v1"}}
		assert.False(t, NeedsProbe(updatable, entry))
		assert.Equal(t, Decision{Status: dag.Waiting, Op: op.Update}, Decide(updatable, entry, false))
		assert.Equal(t, state == Unknown, NeedsProbe(fixed, entry))
		assert.Equal(t, Decision{Status: dag.Outdated}, Decide(fixed, entry, false))
	}
}

func TestChangesCanBeIgnored(t *testing.T) {
	entry := Entry{State: Completed, Version: Version{Content: "v1", Facts: ".Server.Role=1"}}
	step := dag.Step{Work: dag.Work{Operation: op.Install, Content: "v2", HasInputs: true}}
	assert.Equal(t, []string{".Server.Role"}, ChangedFacts(step, entry, ".Server.Role=2"))

	step.IgnoresChanges = true
	assert.Empty(t, ChangedFacts(step, entry, ".Server.Role=2"))
	assert.Equal(t, Decision{Status: dag.Skipped}, Decide(step, entry, false))
}
