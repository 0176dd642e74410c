// Package kube holds the activities that work on a Kubernetes cluster, and probe what it serves.
package kube

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
	"github.com/slipway/slipway/internal/sshconn"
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
func Register(r worker.ActivityRegistry, c client.Client, blobs *blob.Store, options Options) Prober {
	a := &activities{Options: options, client: c, blobs: blobs, pool: sshconn.NewPool(sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})}
	pulse.Register(r, protocol.PrepareConvergence, a.prepare)
	pulse.Register(r, protocol.WatchGate, a.watchGate)
	pulse.Register(r, protocol.CordonNode, a.cordonNode)
	pulse.Register(r, protocol.DrainNode, a.drainNode)
	pulse.Register(r, protocol.DeleteNode, a.deleteNode)
	pulse.Register(r, protocol.CheckNode, a.checkNode)
	pulse.Register(r, protocol.ListNodes, a.listNodes)
	pulse.Register(r, protocol.ResealKubeconfig, a.resealKubeconfig)
	pulse.Register(r, protocol.Heal, a.heal)
	pulse.Register(r, protocol.CompareNodeLabels, a.compareNodeLabels)
	a.registerDelivery(r)
	return Prober{a}
}

func (a *activities) prepare(ctx context.Context, ref protocol.KubeRef) (prepared protocol.Prepared, err error) {
	if ref, err = a.resolve(ctx, ref); err != nil {
		return prepared, err
	}
	p, err := a.blobs.Plan(ctx, ref.Cluster, ref.Plan)
	if err != nil || !p.HasKubeconfig() {
		return prepared, err
	}
	prepared.Machine = new(converge.New(p.Kubernetes))
	if _, err = a.readAccess(ctx, ref); protocol.KindOf(err) == notYet {
		prepared.NoKubeconfig, err = protocol.Message(err), nil
	}
	return prepared, err
}
