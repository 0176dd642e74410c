package server

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
)

// followState takes a server that is to be draining out of service, and lets pods back onto one that no longer is.
// It needs no SSH, since a machine that is to be drained may well be broken.
func (j *job) followState(ctx workflow.Context) (err error) {
	draining := j.server.Host.IsDraining()
	if j.Excluded || j.Run.Operation != cluster.Apply || draining == j.server.DrainedBySpec {
		return nil
	}
	hasNode := j.Run.Drain != nil && j.server.HostKey != "" && (j.server.Host.Node == nil || j.server.HasJoined())
	note := "back in service"
	switch {
	case draining:
		// The plan no longer has its instances, so there is nothing to rejoin.
		note, err = "out of service", j.leave(ctx, false)
		if err == nil && hasNode {
			err = j.drain(ctx, false)
		}
		j.Deregistered = false
	case hasNode:
		_, err = j.cordon(ctx, protocol.CordonRequest{Uncordon: true})
	}
	if err == nil {
		j.server.DrainedBySpec = draining
		j.server.LogServerEvent(note, j.cause(ctx))
	}
	return err
}

// startAfresh is for an enrolled machine that has come back empty, with a host key that someone has approved.
func (j *job) startAfresh(ctx workflow.Context) {
	j.server.Reset()
	j.server.InService = false
	j.server.LogServerEvent("it has been reinstalled, so its tasks run again", j.cause(ctx))
	for i := range j.Steps {
		j.Statuses[i] = dag.Waiting
		j.decide(i)
	}
}
