package server_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
)

func TestASoldOutTypeFallsBackToTheNext(t *testing.T) {
	tests := map[string]bool{"the request is refused": false, "the action fails": true}
	for name, acceptsSoldOut := range tests {
		t.Run(name, func(t *testing.T) {
			h := newServer(t, atHetzner)
			h.soldOut = "cx23"
			h.acceptsSoldOut = acceptsSoldOut

			h.run(h.apply())
			assert.Equal(t, &cluster.Totals{Servers: 1, FailedServers: 1, NotRun: 1}, h.lastReport().Totals)
			assert.Zero(t, h.state.HetznerID)

			assignment := h.apply()
			assignment.Changes.Create.Types = []string{"cx23", "cx33"}
			h.run(assignment)
			h.assertSucceeded()
			assert.Equal(t, "cx33", h.machine.Type)
			assert.Equal(t, []string{"cx23 is sold out, so this server falls back to cx33"}, h.state.Job.Warnings)
		})
	}
}

func TestNoMachineIsCreatedUnlessThePlanSaysSo(t *testing.T) {
	h := newServer(t, atHetzner)
	h.run(h.assign(cluster.Apply))

	h.assertCalls()
	h.assertFailed("apply again")
}

func TestARepeatedRequestForAMachineHasTheSameBootKey(t *testing.T) {
	h := newServer(t, atHetzner)
	h.failures["create machine"] = outage()
	h.run(h.apply())
	assert.Equal(t, "shop-a", h.state.HetznerName, "the machine may exist")

	clear(h.failures)
	h.run(h.apply())
	assert.NotContains(t, h.calls, "generate boot key")
	h.assertSucceeded()
}

func TestTheTasksInAnImageAreMarkedAndNotRun(t *testing.T) {
	h := newServer(t, atHetzner, withTwoTasks)
	assignment := h.apply()
	assignment.Changes.Create.BakedTasks = []changeset.BakedTask{{Task: "db", Content: "v1"}}
	h.run(assignment)

	assert.Equal(t, []string{"write markers", "install app"}, h.callsAfter("connect"))
	assert.Empty(t, h.state.UnmarkedTasks)
}

func TestABuildReplacesTheMachineThatAnEarlierBuildLeftBehind(t *testing.T) {
	h := newServer(t, atHetzner)
	assignment := h.build()
	assignment.Changes.ReplaceID = 42
	h.run(assignment)

	assert.Equal(t, []string{"delete machine", "generate boot key", "create machine"}, h.calls[:3])
	h.assertSucceeded()
}

func TestANATServerJoinsTheNetworkAndBecomesItsRouteOnceItIsConfigured(t *testing.T) {
	network := cluster.Resource{ID: 5, Name: "net"}
	h := installedServer(t, atHetzner)
	h.host.Hetzner.Subnet = netip.MustParsePrefix("10.0.0.0/24")

	assignment := h.apply()
	assignment.Changes.Network = network
	assignment.Changes.NATRange = "10.0.0.0/16"
	h.run(assignment)
	h.assertCalls("observe machine", "join network", "observe machine", "connect", "configure guest", "route net")
	assert.Equal(t, "10.0.0.1", h.state.PrivateIP)

	assignment = h.apply()
	assignment.Changes.LeaveNetworkID = network.ID
	h.run(assignment)
	h.assertCalls("observe machine", "leave network", "observe machine", "connect", "configure guest")
	assert.Empty(t, h.state.PrivateIP)
}
