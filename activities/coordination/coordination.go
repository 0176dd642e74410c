// Package coordination holds the activities through which workflows start, read and update one another.
package coordination

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

type activities struct {
	client   client.Client
	blobs    *blob.Store
	key      seal.Key
	gateways gateways
	census   census
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, key seal.Key) {
	a := &activities{client: c, blobs: blobs, key: key}
	registry.Add(r, protocol.AdmitRun, a.admitRun)
	registry.Add(r, protocol.ScopeRun, a.scopeWithServices)
	registry.Add(r, protocol.CommitDesired, a.commitPlan)
	registry.Add(r, protocol.RecordChange, a.recordChange)
	registry.Add(r, protocol.AssignServers, a.assignServers)
	registry.Add(r, protocol.NotifyServers, a.tellServers)
	registry.Add(r, protocol.FindLostServers, a.findLostServers)
	registry.Add(r, protocol.AwaitGateway, a.awaitGateway)
	registry.Add(r, protocol.IsBlobInUse, a.isBlobInUse)
	registry.Add(r, protocol.RunEnrolled, a.runEnrolled)
	registry.Add(r, protocol.RunEnrolledOnChangesQueue, a.runEnrolled)
	registry.Add(r, protocol.ReadWorkerKey, a.readWorkerKey)
}

func (a *activities) readWorkerKey(context.Context, protocol.None) (seal.Recipient, error) {
	return a.key.Latest().Recipient(), nil
}
