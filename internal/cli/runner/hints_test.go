package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

const oldMachine, newMachine, noMachine = 1, 2, 0

func newRequest(operation cluster.Operation, servers ...string) protocol.Request {
	return protocol.Request{Cluster: "shop", Operation: operation, Filter: cluster.Filter{Servers: servers}}
}

func nodeReplace(servers ...string) protocol.Request {
	request := newRequest(cluster.Apply, servers...)
	request.Replace = servers
	return request
}

// resultOfReplacing returns the result of a run that was to replace oldMachine on each server, and has left these.
func resultOfReplacing(machines map[string]int64) render.Result {
	var view watch.View
	for name, id := range machines {
		state := protocol.ServerState{Job: &protocol.Job{}}
		state.Name = name
		state.HetznerID = id
		state.Job.Changes.ReplaceID = oldMachine
		view.Servers = append(view.Servers, state)
	}
	return render.NewResult(view)
}

func TestTheWayBackToAnInterruptedRunIsNeverDifferentWork(t *testing.T) {
	const (
		attach = "  To attach:   slipway resume --cluster shop\n"
		follow = "  To follow:   slipway logs --follow --cluster shop\n"
		stop   = "  To stop it:  slipway cancel --cluster shop"
	)
	tests := map[string]struct {
		request             protocol.Request
		hasPersistentWorker bool
		want                string
	}{
		"node replace": {request: nodeReplace("cp-2"), want: attach + stop},
		"node remove":  {request: newRequest(cluster.Destroy, "cp-2"), want: attach + stop},
		"task":         {request: newRequest(cluster.Task), want: attach + stop},
		"apply": {
			request: newRequest(cluster.Apply),
			want:    attach + stop + "\nRepeating the slipway apply that started the run also attaches to it.",
		},
		"a run that goes on by itself": {request: nodeReplace("cp-2"), hasPersistentWorker: true, want: follow + stop},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, describeWayBack(test.request, test.hasPersistentWorker, false))
		})
	}
}

func TestTheHintAfterFailedServersFinishesTheWorkAndRepeatsNone(t *testing.T) {
	const applyToSame = "run slipway apply for the same servers; completed tasks are skipped"
	tests := map[string]struct {
		request  protocol.Request
		machines map[string]int64
		want     string
	}{
		"apply": {
			request: newRequest(cluster.Apply),
			want:    "run slipway apply again; completed tasks are skipped",
		},
		"the old machine still exists": {
			request:  nodeReplace("cp-2"),
			machines: map[string]int64{"cp-2": oldMachine},
			want:     "run slipway node replace cp-2",
		},
		"the old machine is deleted": {
			request:  nodeReplace("cp-2"),
			machines: map[string]int64{"cp-2": noMachine},
			want:     applyToSame,
		},
		"the new machine exists": {
			request:  nodeReplace("cp-2"),
			machines: map[string]int64{"cp-2": newMachine},
			want:     applyToSame,
		},
		"one is new, one is old, and one got no assignment": {
			request:  nodeReplace("a", "b", "c"),
			machines: map[string]int64{"a": newMachine, "b": oldMachine},
			want:     "run slipway node replace b c, and then slipway apply",
		},
		"node remove": {
			request: newRequest(cluster.Destroy, "cp-2"),
			want:    "repeat the command that started the run",
		},
		"node reboot, which has no --server": {
			request: newRequest(cluster.Node, "a", "b"),
			want:    "repeat the command that started the run, for only the servers that failed",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			hint := hintAfterFailedServers(test.request, resultOfReplacing(test.machines))
			assert.Equal(t, "fix the cause and "+test.want, hint)
		})
	}
}

func TestTheWayBackToAPausedRunIsResume(t *testing.T) {
	var view watch.View
	assert.False(t, isRunPaused(view))
	view.Run.Control.Paused = true

	const want = "  To resume:   slipway resume --cluster shop\n  To stop it:  slipway cancel --cluster shop"
	for _, hasPersistentWorker := range []bool{false, true} {
		assert.Equal(t, want, describeWayBack(newRequest(cluster.Apply), hasPersistentWorker, isRunPaused(view)))
	}
}

func TestACancelledRunHasNoCauseToFix(t *testing.T) {
	var result render.Result
	result.State = cluster.Cancelled

	hint := hintAfterFailedServers(newRequest(cluster.Apply), result)
	assert.Equal(t, "to finish the work, run slipway apply again; completed tasks are skipped", hint)
}
