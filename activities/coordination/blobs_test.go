package coordination

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

func TestABlobIsInUseWhileTheStateRefersToIt(t *testing.T) {
	a, temporal := newActivities()
	installed := store(t, a, desiredWith("installed"))
	server := protocol.ServerState{Name: "web"}
	server.Entries = []ledger.Entry{{Task: "app", Origin: ledger.Origin{Desired: installed}}}
	temporal.addServer(server)

	state := cluster.State{
		Owner:         shop(),
		Roster:        []cluster.Member{{Name: "web"}},
		Runs:          []cluster.Run{{Nonce: "last", EndedAt: time.Unix(1, 0)}},
		Desired:       store(t, a, desiredWith("web")),
		Credentials:   "credentials",
		FallbackLogin: &cluster.FallbackLogin{Credentials: "fallback"},
		Deployed: cluster.Deployed{
			ChangeSet:   "inventory",
			Credentials: store(t, a, protocol.Credentials{Manifests: "manifests"}),
		},
	}
	isInUse := func(state cluster.State, blob digest.Digest) bool {
		temporal.add(protocol.ClusterID("shop"), state)
		inUse, err := a.isBlobInUse(t.Context(), protocol.BlobRef{Cluster: "shop", Digest: blob})
		require.NoError(t, err)
		return inUse
	}

	for _, blob := range []digest.Digest{state.Desired, installed, "credentials", "fallback", "inventory", "manifests"} {
		assert.True(t, isInUse(state, blob), blob)
	}
	assert.False(t, isInUse(state, "forgotten"))

	busy := state
	busy.Runs = []cluster.Run{{Nonce: "active"}}
	assert.True(t, isInUse(busy, "forgotten"), "a run may need any blob")

	destroyed := state
	destroyed.Destroyed = true
	assert.False(t, isInUse(destroyed, state.Desired))
}
