package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/store/runs"
)

func TestARunThatDoesNotContinueByItselfNeedsResume(t *testing.T) {
	run := &runs.ActiveRun{}
	assert.Empty(t, adviseOnActiveRun(run, true))
	assert.Contains(t, adviseOnActiveRun(run, false), "nothing is carrying it out. Continue it with slipway resume")

	run.Control.Paused = true
	assert.Contains(t, adviseOnActiveRun(run, true), "is paused. Continue it with slipway resume")
}
