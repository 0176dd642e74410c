// Package coordination holds the activities through which workflows start, read and signal one another. Its outside
// system is Temporal itself.
//
// These activities also read the blobs that are too large for a workflow's history, such as the desired state. They
// decide nothing: the rules are in internal/model/cluster and internal/model/rollout. Start with Register, which lists
// them in the order in which a run uses them.
package coordination

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// maxParallelCalls limits the calls to Temporal that one activity has in flight.
const maxParallelCalls = 16

type activities struct {
	client client.Client
	blobs  *blob.Store
	key    seal.Key

	// gatewayWaits lets all the servers behind one gateway share one polling loop.
	gatewayWaits singleflight.Group
	references   referenceCache
}

// Register adds the activities to a worker.
func Register(queue registry.Queue, temporalClient client.Client, blobs *blob.Store, key seal.Key) {
	a := &activities{client: temporalClient, blobs: blobs, key: key}

	registry.Add(queue, protocol.AdmitRun, a.admitRun)
	registry.Add(queue, protocol.ScopeRun, a.scopeRun)
	registry.Add(queue, protocol.CommitDesired, a.commitDesired)
	registry.Add(queue, protocol.AssignServers, a.assignServers)
	registry.Add(queue, protocol.AwaitGateway, a.awaitGateway)
	registry.Add(queue, protocol.NotifyServers, a.notifyServers)
	registry.Add(queue, protocol.FindLostServers, a.findLostServers)
	registry.Add(queue, protocol.RecordChange, a.recordChange)

	registry.Add(queue, protocol.RunEnrolled, a.runEnrolled)
	registry.Add(queue, protocol.RunEnrolledOnChangesQueue, a.runEnrolled)
	registry.Add(queue, protocol.IsBlobInUse, a.isBlobInUse)
	registry.Add(queue, protocol.ReadWorkerKey, a.readWorkerKey)
}

func (a *activities) readWorkerKey(context.Context, protocol.None) (seal.Recipient, error) {
	return a.key.Latest().Recipient(), nil
}

// forEach calls do for every item, several at a time. The first error cancels the other calls.
func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelCalls)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// putJSON stores a value as a blob, and returns its digest.
func putJSON[T any](ctx context.Context, blobs *blob.Store, clusterName string, value T) (digest.Digest, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return blobs.Put(ctx, clusterName, encoded)
}
