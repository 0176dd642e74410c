package server_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// withFirewall gives the server a firewall in the spec, and in the plan of an assignment.
func (h *harness) withFirewall(assignment protocol.Assignment) protocol.Assignment {
	h.host.Hetzner = &desired.HetznerServer{Firewall: "default"}
	assignment.Host = new(h.host)

	firewall := cluster.Resource{ID: 9, Name: "shop-default"}
	assignment.Changes.Firewall = firewall
	if assignment.Changes.Create != nil {
		assignment.Changes.Create.Firewall = firewall
	}
	return assignment
}

func (h *harness) count(call string) int {
	return len(slices.DeleteFunc(slices.Clone(h.calls), func(other string) bool { return other != call }))
}

func TestAFirewallThatComesWithItsMachineCostsNoCall(t *testing.T) {
	h := newServer(t, atHetzner)
	h.run(h.withFirewall(h.apply()))

	h.assertSucceeded()
	assert.NotContains(t, h.calls, "apply firewall")
}

func TestAFirewallThatHasFailedIsReportedAndAppliedAgain(t *testing.T) {
	h := newServer(t, atHetzner)
	h.failsFirewall = true
	h.run(h.withFirewall(h.apply()))

	h.assertSucceeded()
	assert.Contains(t, h.callsAfter("apply firewall"), "connect")
	assert.Contains(t, strings.Join(h.state.Job.Warnings, "\n"), "apply_firewall failed")
}

func TestNoTaskRunsWithoutTheFirewall(t *testing.T) {
	tests := map[string]struct {
		newHarness func(*testing.T, ...trait) *harness
		assign     func(*harness) protocol.Assignment
	}{
		"on a new machine":            {newServer, (*harness).apply},
		"on a machine that gains one": {installedServer, (*harness).update},
		"on a replacement":            {installedServer, (*harness).replace},
		"in a resize":                 {installedServer, (*harness).resize},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := test.newHarness(t, atHetzner)
			h.failsFirewall = true
			h.failures["apply firewall"] = failure.Transient.Errorf("apply_firewall failed")

			h.run(h.withFirewall(test.assign(h)))
			h.assertFailed("lacks its firewall: apply_firewall failed")
			assert.NotContains(t, h.calls, "connect")
			assert.Greater(t, h.count("apply firewall"), 1)

			h.run(h.withFirewall(h.apply()))
			h.assertFailed("lacks its firewall")
			assert.NotContains(t, h.calls, "connect")

			clear(h.failures)
			h.run(h.withFirewall(h.apply()))
			h.assertSucceeded()
		})
	}
}

func TestTheTaskCommandIsRefusedUntilAnApplyHasSeenANewFirewall(t *testing.T) {
	h := installedServer(t, atHetzner)
	runTask := func() {
		assignment := h.withFirewall(h.assign(cluster.Task))
		assignment.Changes.Firewall = cluster.Resource{}
		h.run(assignment)
	}

	for range 2 {
		runTask()
		h.assertFailed("lacks its firewall; run slipway apply first")
	}
	assert.True(t, h.state.ChangeSetRecord().Unfinished, "the next apply has work to do")

	h.run(h.withFirewall(h.apply()))
	runTask()
	h.assertSucceeded()
}

func TestTheTaskCommandNoticesAFirewallThatWasRemovedByHand(t *testing.T) {
	h := newServer(t, atHetzner)
	h.run(h.withFirewall(h.apply()))
	runTask := func() { h.run(h.withFirewall(h.assign(cluster.Task))) }

	h.failures["observe machine"] = failure.Unreachable.Errorf("no route")
	runTask()
	h.assertSucceeded()
	assert.Contains(t, strings.Join(h.state.Job.Warnings, "\n"), "could not check that shop-a has its firewall")

	clear(h.failures)
	firewalls := h.machine.Firewalls
	h.machine.Firewalls = nil
	runTask()
	h.assertFailed("lacks its firewall; run slipway apply first")
	assert.NotContains(t, h.calls, "connect")

	h.machine.Firewalls = firewalls
	runTask()
	h.assertSucceeded()
}

func TestAFailedStartIsTriedAgainThreeTimes(t *testing.T) {
	h := newServer(t, atHetzner)
	h.failedStarts = 4
	h.run(h.apply())
	h.assertFailed("could not bring up shop-a: start_server failed")
	assert.Equal(t, 3, h.count("start machine"))

	h.failedStarts = 2
	h.run(h.apply())
	h.assertSucceeded()
}

func TestASoldOutMachineThatHetznerStillListsIsDeletedBeforeTheNextType(t *testing.T) {
	h := newServer(t, atHetzner)
	h.soldOut = "cx23"
	h.acceptsSoldOut = true
	h.keepsFailedMachine = true
	assignment := h.apply()
	assignment.Changes.Create.Types = []string{"cx23", "cx33"}

	h.run(assignment)

	h.assertSucceeded()
	assert.Contains(t, h.callsAfter("delete machine"), "create machine")
	assert.Equal(t, "cx33", h.machine.Type)
}

func TestAMachineThatIsCreatedOffStartsOnlyOnceItIsAttached(t *testing.T) {
	apply := func(h *harness) {
		h.host.Hetzner.Subnet = netip.MustParsePrefix("10.0.0.0/24")
		assignment := h.apply()
		assignment.Changes.Network = cluster.Resource{ID: 5, Name: "net"}
		if assignment.Changes.Create != nil {
			assignment.Changes.Create.AttachNetworkLater = true
		}
		h.run(assignment)
	}

	t.Run("after a failed attachment", func(t *testing.T) {
		h := newServer(t, atHetzner)
		h.failures["join network"] = refusal()
		apply(h)
		assert.NotContains(t, h.calls, "start machine")

		clear(h.failures)
		apply(h)
		h.assertSucceeded()
		assert.Contains(t, h.callsAfter("join network"), "start machine")
	})
	t.Run("after an interruption at any point", func(t *testing.T) {
		for activities := 2; activities <= 6; activities++ {
			h := newServer(t, atHetzner)
			h.interruptAfter = activities
			apply(h)
			h.runOn()

			h.assertSucceeded()
			assert.Contains(t, h.callsAfter("join network"), "start machine")
			assert.Equal(t, 1, h.count("start machine"))
		}
	})
}
