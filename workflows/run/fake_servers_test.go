package run_test

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// serverWorkTime is how long a fake server works, from its assignment or, if it needs one, from getting its slot.
const serverWorkTime = 10 * time.Minute

// fakeServer stands in for a Server workflow. The zero value needs no rollout slot, and succeeds.
type fakeServer struct {
	// limit, if set, makes the server request a rollout slot.
	limit        dag.Limit
	disruptsNode bool
	fails        bool
	stopsRollout string
	outdated     int
	// isSilent makes the server send no report, so that the test can.
	isSilent bool

	run        protocol.RunRef
	awaitsSlot bool
	holdsSlot  bool
	isDone     bool
}

// inService returns servers that need a rollout slot to change.
func inService(count int, limit dag.Limit) []fakeServer {
	servers := make([]fakeServer, count)
	for i := range servers {
		servers[i].limit = limit
	}
	return servers
}

// stubServers connects the run to the fake servers. They act in callbacks, which the environment runs one at a time.
func (f *fixture) stubServers() {
	wftest.Stub(f.env, protocol.AssignServers, func(request protocol.AssignRequest) ([]protocol.ServerReport, error) {
		assigned := unfinished(request.ServerRange)
		if err := f.record("assign %s %v", request.Run.Operation, assigned); err != nil {
			return nil, err
		}

		f.env.RegisterDelayedCallback(func() {
			for _, i := range assigned {
				f.startServer(i, request.Run)
			}
		}, 0)
		return nil, nil
	})

	wftest.Stub(f.env, protocol.NotifyServers, func(broadcast protocol.Broadcast) (protocol.None, error) {
		if err := f.record("%s", describeBroadcast(broadcast)); err != nil {
			return protocol.None{}, err
		}

		f.env.RegisterDelayedCallback(func() {
			for _, i := range unfinished(broadcast.ServerRange) {
				f.notifyServer(i, broadcast)
			}
		}, 0)
		return protocol.None{}, nil
	})
}

func describeBroadcast(broadcast protocol.Broadcast) string {
	var granted []int
	for _, i := range unfinished(broadcast.ServerRange) {
		if broadcast.Granted.Has(i) {
			granted = append(granted, i)
		}
	}

	control := broadcast.Control
	switch {
	case len(granted) > 0:
		return fmt.Sprintf("batch %d %v", broadcast.Batch, granted)
	case !broadcast.ControlChanged:
		return fmt.Sprintf("send barriers %v", broadcast.BarrierResults)
	case control.Cancelled:
		return "send cancel"
	case control.Paused:
		return "send pause"
	case control.RolloutStopped != "":
		return "send rollout stop"
	default:
		return "send resume"
	}
}

func (f *fixture) startServer(i int, run protocol.RunRef) {
	server := f.servers[i]
	server.run = run
	switch {
	case server.isSilent:
	case server.limit == dag.Limit{}:
		f.env.RegisterDelayedCallback(func() { f.finishServer(i, server.fails) }, serverWorkTime)
	default:
		server.awaitsSlot = true
		f.env.SignalWorkflow(protocol.ReportSignal, protocol.ServerReport{
			Nonce:         run.Nonce,
			Server:        i,
			RolloutMember: &rollout.Member{Limit: server.limit},
			WantsSlot:     true,
		})
	}
}

func (f *fixture) notifyServer(i int, broadcast protocol.Broadcast) {
	server := f.servers[i]
	switch {
	case server.isSilent:
	case broadcast.Granted.Has(i):
		server.awaitsSlot = false
		server.holdsSlot = true
		f.env.RegisterDelayedCallback(func() { f.finishServer(i, server.fails) }, serverWorkTime)
	case broadcast.Control.Cancelled, broadcast.Control.RolloutStopped != "" && server.awaitsSlot:
		// Like a real server, it takes a moment to stop, and counts as failed since it has left its work undone.
		server.awaitsSlot = false
		f.env.RegisterDelayedCallback(func() { f.finishServer(i, true) }, time.Second)
	}
}

// finishServer sends a server's last report.
func (f *fixture) finishServer(i int, hasFailed bool) {
	server := f.servers[i]
	if server.isDone {
		return
	}
	server.isDone = true

	report := protocol.ServerReport{
		Nonce:         server.run.Nonce,
		Server:        i,
		Name:          fmt.Sprintf("web-%d", i),
		NodeDisrupted: server.disruptsNode && server.holdsSlot,
		StopsRollout:  server.stopsRollout,
		Totals:        &cluster.Totals{Servers: 1, Outdated: server.outdated},
	}
	switch {
	case hasFailed:
		report.Totals.FailedServers = 1
		report.FailedInSlot = server.holdsSlot
		report.Failure = "it broke"
	case server.run.Operation == cluster.Destroy:
		report.Totals.Removed = 1
	}
	f.env.SignalWorkflow(protocol.ReportSignal, report)
}

func unfinished(serverRange protocol.ServerRange) []int {
	var servers []int
	for i := serverRange.From; i < serverRange.To; i++ {
		if !serverRange.Finished.Has(i) {
			servers = append(servers, i)
		}
	}
	return servers
}
