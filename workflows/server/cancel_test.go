package server_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// powerCase is a job that is cancelled while one request to Hetzner gets no response.
type powerCase struct {
	traits []trait
	job    func(*harness) protocol.Assignment
	// stuckAt names the request. If it arrives, it takes effect although its response is lost.
	stuckAt         string
	arrives         bool
	ignoresShutdown bool
	wasOff          bool

	wantStart bool
	wantState protocol.ProviderState
	wantError string
}

func powerCases() map[string]powerCase {
	const running, off = protocol.ProviderRunning, protocol.ProviderOff
	resize, replace, destroy := (*harness).resize, (*harness).replace, (*harness).destroy
	return map[string]powerCase{
		"resize, before the shutdown": {
			job: resize, stuckAt: "shut down machine",
			wantState: running, wantError: "is running",
		},
		"resize, with the response lost": {
			job: resize, stuckAt: "shut down machine", arrives: true,
			wantStart: true, wantState: running, wantError: "started again",
		},
		"resize, after the shutdown": {
			job: resize, stuckAt: "resize machine",
			wantStart: true, wantState: running, wantError: "started again",
		},
		"resize of a node, after the shutdown": {
			traits: []trait{asWorker}, job: resize, stuckAt: "resize machine",
			wantStart: true, wantState: running, wantError: "started again",
		},
		"replace, after the shutdown": {
			job: replace, stuckAt: "delete machine",
			wantStart: true, wantState: running, wantError: "started again",
		},
		"replace, after the deletion": {
			job: replace, stuckAt: "create machine",
			wantState: protocol.ProviderUnknown, wantError: "its old server has been deleted",
		},
		"destroy, before the shutdown": {
			job: destroy, stuckAt: "shut down machine",
			wantState: running, wantError: "is running",
		},
		"destroy, after the shutdown": {
			job: destroy, stuckAt: "delete machine",
			wantStart: true, wantState: running, wantError: "started again",
		},
		"destroy, too late": {
			job: destroy, stuckAt: "delete machine", arrives: true,
			wantState: protocol.ProviderAbsent, wantError: "already been deleted",
		},
		"a guest that has yet to stop": {
			job: destroy, stuckAt: "shut down machine", arrives: true, ignoresShutdown: true,
			wantState: protocol.ProviderUnknown, wantError: "has been asked to shut down",
		},
		"a server that was off before": {
			job: destroy, stuckAt: "delete machine", wasOff: true,
			wantState: off, wantError: "is off",
		},
		"a server that has left Kubernetes": {
			traits: []trait{asWorker}, job: replace, stuckAt: "delete machine",
			wantState: off, wantError: "stays off",
		},
	}
}

func TestACancelOnlyRestoresPower(t *testing.T) {
	for name, test := range powerCases() {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, append(test.traits, atHetzner)...)
			h.state.Volumes = cluster.Resources{{Name: "data"}}
			h.ignoresShutdown = test.ignoresShutdown
			h.failures[test.stuckAt] = outage()
			if test.arrives {
				h.lostResponse = test.stuckAt
			}
			if test.wasOff {
				h.power = protocol.ProviderOff
			}
			h.at(time.Minute, h.cancel)
			h.run(test.job(h))

			isRead := func(call string) bool { return call == "observe machine" }
			writes := slices.DeleteFunc(h.callsAfter("run cancels"), isRead)
			if test.wantStart {
				assert.Equal(t, []string{"start machine"}, writes)
			} else {
				assert.Empty(t, writes)
			}
			assert.Equal(t, test.wantState, h.state.ProviderState)
			h.assertFailed(test.wantError)
			if test.wantState == protocol.ProviderRunning || test.wasOff {
				assert.False(t, h.state.ShouldPowerOn(), "no apply starts it")
			}
		})
	}
}

func TestAMachineIsStartedAgainIfHetznerRefusesTheChange(t *testing.T) {
	jobs := map[string]func(*harness) protocol.Assignment{
		"resize machine": (*harness).resize,
		"delete machine": (*harness).replace,
	}
	for refused, job := range jobs {
		t.Run(refused, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			h.state.Volumes = cluster.Resources{{Name: "data"}}
			h.failures[refused] = refusal()
			h.run(job(h))

			assert.Contains(t, h.callsAfter(refused), "start machine")
			h.assertFailed("refused")
		})
	}
}

func TestACancelLeavesNoAddressHalfMoved(t *testing.T) {
	tests := map[string]struct {
		reassigns bool
		wantCalls []string
	}{
		"another server had the address": {reassigns: true, wantCalls: []string{"assign web if unassigned"}},
		"no server had the address":      {},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			h := installedServer(t, atHetzner)
			step := floatingIP("web")
			step.Reassigns = test.reassigns
			assignment := h.assign(cluster.MoveFloatingIP)
			assignment.Changes.FloatingIPs = []changeset.Step{step}

			h.failures["assign web"] = outage()
			h.at(time.Minute, h.cancel)
			h.run(assignment)

			assert.Equal(t, test.wantCalls, h.callsAfter("run cancels"))
		})
	}
}

func TestACancelStopsTheRunningScript(t *testing.T) {
	h := newServer(t, withTwoTasks)
	h.failures["install db"] = outage()
	h.script = func(protocol.Attempt) (ledger.Outcome, error) { return ledger.Outcome{}, scriptFailure() }
	h.at(time.Minute, h.cancel)
	h.run(h.apply())

	assert.Equal(t, []string{"stop db"}, h.callsAfter("run cancels"))
	assert.Equal(t, ledger.Failed, h.state.Entry("db").State)
	assert.Equal(t, ledger.Pending, h.state.Entry("app").State)
}

func TestACancelledBuildDeletesItsMachine(t *testing.T) {
	h := newServer(t, atHetzner)
	h.failures["snapshot machine"] = outage()
	h.at(time.Minute, h.cancel)
	h.run(h.build())

	assert.Equal(t, []string{"delete machine"}, h.callsAfter("run cancels"))
	assert.True(t, h.state.Removed)
}
