package coordination

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/protocol"
)

func TestACommitMovesARenamedServersState(t *testing.T) {
	a, temporal := newActivities()
	clusterWorkflow := temporal.addCluster(cluster.State{Roster: []cluster.Member{{Name: "old"}}})
	state := protocol.ServerState{Name: "old", Job: &protocol.Job{}}
	state.HetznerID = 42
	oldWorkflow := temporal.addServer(state)

	want := desiredWith("new")
	want.Servers[0].RenamedFrom = "old"
	request := protocol.Request{Cluster: "shop", Operation: cluster.Apply, Desired: store(t, a, want)}
	_, err := a.commitDesired(t.Context(), protocol.CommitRequest{Request: request, Nonce: "active"})

	require.NoError(t, err)
	moved := temporal.server("new").state.(protocol.ServerState)
	assert.EqualValues(t, 42, moved.HetznerID)
	assert.Nil(t, moved.Job)
	assert.Len(t, oldWorkflow.signals, 1, "the old workflow is retired")

	applied := &cluster.Applied{Desired: request.Desired, Roster: []cluster.Member{{Name: "new"}}}
	assert.Equal(t, []any{cluster.Change{Nonce: "active", Applied: applied}}, clusterWorkflow.updates)
}

func TestACommitReplacesTheHetznerTokenOnlyWithOneThatHasBeenUsed(t *testing.T) {
	for tokenUnverified, want := range map[bool]string{true: "works", false: "new"} {
		a, temporal := newActivities()
		clusterWorkflow := temporal.addCluster(cluster.State{
			Project:     cluster.HetznerProject{Token: "hash"},
			Credentials: store(t, a, protocol.Credentials{Hetzner: hetzneraccess.Access{Token: "works"}}),
		})
		request := protocol.Request{
			Cluster:     "shop",
			Operation:   cluster.Apply,
			Desired:     store(t, a, desiredWith("web")),
			Credentials: store(t, a, protocol.Credentials{Hetzner: hetzneraccess.Access{Token: "new"}}),
		}

		commit := protocol.CommitRequest{Request: request, Nonce: "active", TokenUnverified: tokenUnverified}
		_, err := a.commitDesired(t.Context(), commit)
		require.NoError(t, err)

		applied := clusterWorkflow.updates[0].(cluster.Change).Applied
		credentials, err := a.blobs.Credentials(t.Context(), "shop", applied.Credentials)
		require.NoError(t, err)
		assert.EqualValues(t, want, credentials.Hetzner.Token)
	}
}

func TestTheEndOfARunHasTheClusterContinueAsNew(t *testing.T) {
	a, temporal := newActivities()
	clusterWorkflow := temporal.addCluster(cluster.State{})
	change := cluster.Change{Nonce: "active", End: &cluster.RunEnd{}}

	_, err := a.recordChange(t.Context(), protocol.ClusterChange{Cluster: "shop", Change: change})

	require.NoError(t, err)
	assert.True(t, clusterWorkflow.updates[0].(cluster.Change).End.ContinueAsNew)
}

func TestARepeatedChangeDoesNotRestartADestroyedCluster(t *testing.T) {
	a, temporal := newActivities()
	temporal.add(protocol.ClusterID("shop"), cluster.State{Owner: shop(), Destroyed: true}).isClosed = true
	change := cluster.Change{Nonce: "active", End: &cluster.RunEnd{Destroyed: true}}

	_, err := a.recordChange(t.Context(), protocol.ClusterChange{Cluster: "shop", Change: change})

	require.NoError(t, err)
	assert.True(t, temporal.workflows[protocol.ClusterID("shop")].isClosed)
}
