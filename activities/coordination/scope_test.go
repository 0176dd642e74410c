package coordination

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestTheScopeOfAnApplyComesFromItsDesiredState(t *testing.T) {
	a, temporal := newActivities()
	temporal.addCluster(cluster.State{Roster: []cluster.Member{{Name: "old"}}})
	want := desiredWith("db", "web")
	want.Barriers = []desired.Barrier{{Task: "init", Servers: []int{0, 1}, Required: 1}}
	request := protocol.Request{Cluster: "shop", Operation: cluster.Apply, Desired: store(t, a, want)}

	scope, err := a.scopeRun(t.Context(), request)

	require.NoError(t, err)
	assert.Equal(t, 2, scope.ServerCount)
	assert.Equal(t, 3, scope.RosterCount)
	assert.Equal(t, []dag.BarrierCounter{{Task: "init", Need: 1, Total: 2}}, scope.Tallies)
	assert.True(t, scope.GuardsRollout)
	assert.False(t, scope.Publishes, "there are no services")
}

func TestADestroyOfHetznerServersNeedsAToken(t *testing.T) {
	for name, access := range map[string]hetzneraccess.Access{"none": {}, "the applied one": {Token: "sealed"}} {
		t.Run(name, func(t *testing.T) {
			a, temporal := newActivities()
			temporal.addCluster(cluster.State{
				Roster:      []cluster.Member{{Name: "web", Hetzner: true}},
				Credentials: store(t, a, protocol.Credentials{Hetzner: access}),
			})

			scope, err := a.scopeRun(t.Context(), protocol.Request{Cluster: "shop", Operation: cluster.Destroy})

			assert.Equal(t, access, scope.Hetzner)
			assert.Equal(t, access.Token == "", failure.KindOf(err) == failure.Permanent, err)
		})
	}
}

func TestARequestThatBreaksARuleIsAPermanentFailure(t *testing.T) {
	a, temporal := newActivities()
	temporal.addCluster(cluster.State{Roster: []cluster.Member{{Name: "db", Protect: true}}})

	_, err := a.scopeRun(t.Context(), protocol.Request{Cluster: "shop", Operation: cluster.Destroy})

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, "protect is set on db")
}
