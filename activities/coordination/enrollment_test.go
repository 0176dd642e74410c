package coordination

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestARepeatedEnrollmentWaitsForItsRunAndStartsNoOther(t *testing.T) {
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	runs := []cluster.Run{
		{WorkflowID: "run/shop/1", RequestedBy: protocol.EnrollmentRequester, StartedAt: since.Add(-time.Hour)},
		{WorkflowID: "run/shop/2", RequestedBy: "someone", StartedAt: since.Add(time.Second)},
		{WorkflowID: "run/shop/3", RequestedBy: protocol.EnrollmentRequester, StartedAt: since.Add(time.Minute)},
	}
	a, temporal := newActivities()
	temporal.add(protocol.ClusterID("shop"), cluster.State{Owner: shop(), Desired: "applied", Runs: runs})
	temporal.add(protocol.FleetID("shop"), enrollment.Registry{UID: "uid", Running: []string{"a"}, RunningSince: since})
	progress := &protocol.RunProgress{RunResult: protocol.RunResult{Run: runs[2]}}
	temporal.add("run/shop/3", protocol.RunInput{Progress: progress})

	_, err := a.runEnrolled(t.Context(), "shop")

	require.NoError(t, err)
	assert.Equal(t, []string{"run/shop/3"}, temporal.awaited)
	assert.NotContains(t, temporal.workflows, "run/shop/4")
}

func TestAnEnrollmentIsNotReadyWhileAnotherRunHoldsTheCluster(t *testing.T) {
	a, temporal := newActivities()
	temporal.addCluster(cluster.State{Desired: "applied"})
	temporal.add("run/shop/1", nil)

	_, err := a.runEnrolled(t.Context(), "shop")

	assert.Equal(t, failure.NotReady, failure.KindOf(err))
}
