package runs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/protocol"
)

func TestAQueryThatTimesOutIsRepeatedIfAWorkerIsAlive(t *testing.T) {
	clusterID := protocol.ClusterID("shop")
	temporal := newFakeTemporal()
	state := temporal.answers[clusterID]
	temporal.answers[clusterID] = serviceerror.NewDeadlineExceeded("timed out")

	_, err := LoadCluster(t.Context(), temporal, &fakeWorkers{}, "shop")
	require.ErrorIs(t, err, errNoWorker)

	staysSlow := &fakeWorkers{onCheck: func() {}}
	_, err = LoadCluster(t.Context(), temporal, staysSlow, "shop")
	require.ErrorContains(t, err, "Temporal is too slow")

	recovers := &fakeWorkers{onCheck: func() { temporal.answers[clusterID] = state }}
	assert.Len(t, load(t, temporal, recovers).State.Roster, 1)
}
