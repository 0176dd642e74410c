package coordination

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestAnAdmissionNamesAHolderWhoseWorkflowHasClosed(t *testing.T) {
	tests := map[string]struct {
		candidate      cluster.Run
		holderIsClosed bool
		want           string
	}{
		"the holder is open": {
			candidate: cluster.Run{Nonce: "new", WorkflowID: "run/shop/2"},
		},
		"the holder was terminated": {
			candidate:      cluster.Run{Nonce: "new", WorkflowID: "run/shop/2"},
			holderIsClosed: true,
			want:           "active",
		},
		"the candidate has reused the holder's workflow ID": {
			candidate: cluster.Run{Nonce: "new", WorkflowID: "run/shop/1"},
			want:      "active",
		},
		"the candidate is the holder": {
			candidate: cluster.Run{Nonce: "active", WorkflowID: "run/shop/1"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, temporal := newActivities()
			clusterWorkflow := temporal.addCluster(cluster.State{})
			temporal.add("run/shop/1", nil).isClosed = test.holderIsClosed

			_, err := a.admitRun(t.Context(), protocol.AdmissionRequest{Cluster: "shop", Run: test.candidate})

			require.NoError(t, err)
			want := protocol.AdmissionRequest{Cluster: "shop", Run: test.candidate, ClosedHolder: test.want}
			assert.Equal(t, []any{want}, clusterWorkflow.updates)
		})
	}
}

func TestARunThatNeedsStateDoesNotCreateACluster(t *testing.T) {
	a, temporal := newActivities()

	_, err := a.admitRun(t.Context(), protocol.AdmissionRequest{Cluster: "shop"})

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, "there is no cluster shop")
	assert.Empty(t, temporal.workflows)
}
