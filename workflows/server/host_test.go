package server_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestAHostThatHasLostSlipwaysFiles(t *testing.T) {
	tests := map[string]struct {
		hasNewKey   bool
		force       bool
		wantCalls   []string
		wantFailure string
	}{
		"is claimed again if its key is the same": {
			wantCalls: []string{"connect", "connect"},
		},
		"is refused if its key is new": {
			hasNewKey:   true,
			wantCalls:   []string{"connect"},
			wantFailure: "the host has a new key and no trace of its completed tasks",
		},
		"keeps its tasks under --force": {
			hasNewKey: true,
			force:     true,
			wantCalls: []string{"connect"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t)
			h.unclaimed = true
			if test.hasNewKey {
				h.reinstalls++
			}
			assignment := h.apply()
			assignment.Run.Force = test.force
			h.run(assignment)

			assert.Equal(t, test.wantCalls, h.calls)
			if test.wantFailure == "" {
				h.assertSucceeded()
			} else {
				h.assertFailed(test.wantFailure)
			}
		})
	}
}

func TestAServerWaitsForItsBastionBeforeItRequestsASlot(t *testing.T) {
	h := installedServer(t, atHetzner, func(h *harness) { h.host.SSH.Bastion = &desired.Bastion{Server: "jump"} })
	h.run(h.replace())

	assert.Equal(t, []string{"wait for gateway", "request slot"}, h.calls[:2])
	assert.Equal(t, "192.0.2.250", h.attempts[0].Target.Via.Address)
}

func TestTeamKeysAreSyncedUntilTheyHaveBeenRemoved(t *testing.T) {
	h := installedServer(t, func(h *harness) { h.host.SSH.AuthorizedKeys = "team" })
	assert.Contains(t, h.calls, "sync team keys")

	h.host.SSH.AuthorizedKeys = ""
	h.run(h.apply())
	h.assertCalls("connect", "sync team keys")

	h.run(h.apply())
	h.assertCalls("connect")
}

func TestAnExistingHostThatIsDownCanBeDestroyed(t *testing.T) {
	h := installedServer(t)
	h.failures["remove files"] = outage()
	h.run(h.destroy())

	h.assertSucceeded()
	assert.True(t, h.state.Removed)
	assert.Len(t, h.state.Job.Warnings, 1)
}

// inNetwork returns an apply for a server of a cluster whose network has this range.
func (h *harness) inNetwork(networkRange string) protocol.Assignment {
	h.host.Hetzner.Subnet = netip.MustParsePrefix("10.0.1.0/24")
	assignment := h.apply()
	assignment.Changes.Network.ID = 7
	assignment.Changes.NetworkRange = networkRange
	return assignment
}

func TestTheWaitForThePrivateAddressIsAsLongAsThatForSSH(t *testing.T) {
	for _, call := range []string{"connect", "install app"} {
		t.Run(call, func(t *testing.T) {
			h := newServer(t, atHetzner)
			h.failures[call] = failure.NotReady.Errorf("no address")
			h.run(h.inNetwork("10.0.0.0/16"))

			h.assertFailed("after " + text.Duration(timeout).String() + ", no address; check its DHCP client")
			assert.Empty(t, h.attempts)
		})
	}
}

func TestOnlyAHetznerServerMustHaveItsPrivateAddress(t *testing.T) {
	h := newServer(t, atHetzner)
	h.run(h.inNetwork("10.0.0.0/16"))
	assert.Equal(t, "10.0.1.1", h.attempts[0].RequiredIP)

	h = installedServer(t, func(h *harness) { h.host.PrivateAddress = "10.0.1.1" })
	assert.Empty(t, h.attempts[0].RequiredIP)
}

func TestAServerKeepsTheRouteToAnExtendedRangeWhileItIsInTheNetwork(t *testing.T) {
	h := newServer(t, atHetzner)
	h.run(h.inNetwork("10.0.0.0/16"))
	assert.NotContains(t, h.calls, "configure guest")

	for _, lacksRoute := range []bool{true, false} {
		h.lacksRoute = lacksRoute
		h.run(h.inNetwork("10.0.0.0/8"))
		assert.Equal(t, "10.0.0.0/8", h.state.Guest.Route)
	}

	h.run(h.apply())
	assert.Contains(t, h.calls, "configure guest")
	assert.False(t, h.state.HasGuestConfig())
}
