package coordination

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/protocol"
)

// enrolledBefore answers queries, and knows how runs have ended. Any other call, such as a start, panics.
type enrolledBefore struct {
	client.Client
	states  map[string]any
	awaited []string
}

func (e *enrolledBefore) QueryWorkflow(
	_ context.Context, workflowID, _, _ string, _ ...any,
) (converter.EncodedValue, error) {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(e.states[workflowID])
	return client.NewValue(payloads), err
}

func (e *enrolledBefore) GetWorkflow(_ context.Context, workflowID, _ string) client.WorkflowRun {
	e.awaited = append(e.awaited, workflowID)
	return succeededRun{}
}

type succeededRun struct{ client.WorkflowRun }

func (succeededRun) Get(context.Context, any) error { return nil }

func TestARepeatedEnrollmentJoinsItsRunAndStartsNoOther(t *testing.T) {
	since := time.Now()
	runs := []cluster.Run{
		{WorkflowID: "run/shop/1", RequestedBy: protocol.EnrollmentRequester, StartedAt: since.Add(-time.Hour)},
		{WorkflowID: "run/shop/2", RequestedBy: "someone", StartedAt: since.Add(time.Second)},
		{WorkflowID: "run/shop/3", RequestedBy: protocol.EnrollmentRequester, StartedAt: since.Add(time.Minute)},
	}
	var state cluster.State
	state.Cluster, state.UID, state.Desired, state.Runs = "shop", "u", "p", runs
	temporal := &enrolledBefore{states: map[string]any{
		protocol.ClusterID("shop"): state,
		protocol.FleetID("shop"):   enrollment.Registry{UID: "u", Running: []string{"a"}, RunningSince: since},
		"run/shop/3":               protocol.RunInput{Progress: &protocol.RunProgress{RunResult: protocol.RunResult{Run: runs[2]}}},
	}}
	_, err := (&activities{client: temporal}).runEnrolled(t.Context(), "shop")
	assert.NoError(t, err)
	assert.Equal(t, []string{"run/shop/3"}, temporal.awaited)
}
