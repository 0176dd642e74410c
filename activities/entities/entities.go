// Package entities holds the activities through which workflows start, read and update one another.
package entities

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

type activities struct {
	client   client.Client
	blobs    *blob.Store
	key      seal.Key
	gateways gateways
	census   census
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, c client.Client, blobs *blob.Store, key seal.Key) {
	a := &activities{client: c, blobs: blobs, key: key}
	pulse.Register(r, protocol.AdmitRun, a.admitRun)
	pulse.Register(r, protocol.ScopeRun, a.scopeWithServices)
	pulse.Register(r, protocol.CommitPlan, a.commitPlan)
	pulse.Register(r, protocol.RecordChange, a.recordChange)
	pulse.Register(r, protocol.AssignServers, a.assignServers)
	pulse.Register(r, protocol.TellServers, a.tellServers)
	pulse.Register(r, protocol.FindLostServers, a.findLostServers)
	pulse.Register(r, protocol.AwaitGateway, a.awaitGateway)
	pulse.Register(r, protocol.IsBlobInUse, a.isBlobInUse)
	pulse.Register(r, protocol.ReadWorkerKey, a.readWorkerKey)
}

func (a *activities) readWorkerKey(context.Context, protocol.None) (seal.Recipient, error) {
	return a.key.Latest().Recipient(), nil
}
