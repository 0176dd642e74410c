// Package kubernetes holds the activities that work on a Kubernetes cluster, and probe what it serves.
package kubernetes

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

// Options say what the worker has, and allows.
type Options struct {
	Key         seal.Key
	AgentSocket string
	// AllowExec lets a kubeconfig run its credential plugin on the worker.
	AllowExec bool
}

type activities struct {
	Options
	client client.Client
	blobs  *blob.Store
	pool   *sshconn.Pool
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, options Options) Prober {
	a := &activities{Options: options, client: c, blobs: blobs, pool: sshconn.NewPool(sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})}
	registry.Add(r, protocol.PrepareConvergence, a.prepare)
	registry.Add(r, protocol.WatchGate, a.watchGate)
	registry.Add(r, protocol.CordonNode, a.cordonNode)
	registry.Add(r, protocol.DrainNode, a.drainNode)
	registry.Add(r, protocol.DeleteNode, a.deleteNode)
	registry.Add(r, protocol.CheckNode, a.checkNode)
	registry.Add(r, protocol.ListNodes, a.listNodes)
	registry.Add(r, protocol.ResealKubeconfig, a.resealKubeconfig)
	registry.Add(r, protocol.Heal, a.heal)
	registry.Add(r, protocol.CompareNodeLabels, a.compareNodeLabels)
	registry.Add(r, protocol.RepairNodeLabels, a.compareNodeLabels)
	a.registerDelivery(r)
	return Prober{a}
}

func (a *activities) prepare(ctx context.Context, ref protocol.KubeRef) (prepared protocol.PreparedConvergence, err error) {
	ref, err = a.resolve(ctx, ref)
	if err != nil {
		return prepared, err
	}
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil || !p.HasKubeconfig() {
		return prepared, err
	}
	prepared.StateMachine = new(converge.New(p.Kubernetes))
	_, err = a.readAccess(ctx, ref)
	if failure.KindOf(err) == notYet {
		prepared.NoKubeconfig, err = failure.Message(err), nil
	}
	return prepared, err
}
