// Package publishing holds the activities of a cluster's publisher, and those that lead to it.
package publishing

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/publishing/balancer"
	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/activities/publishing/dns"
	"github.com/slipway/slipway/activities/publishing/health"
	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// Activities are shared by a worker's queues.
type Activities struct {
	client    client.Client
	blobs     *blob.Store
	clouds    *hetznerapi.Clients
	prober    health.Prober
	balancers balancer.Balancers
	zones     dns.Zones
}

// New returns the activities of a worker.
func New(c client.Client, blobs *blob.Store, clouds *hetznerapi.Clients, keys sshconn.Keyring) *Activities {
	pool, secrets := sshconn.NewPool(keys), credentials.Vault{Blobs: blobs, Key: keys.Key, Clouds: clouds}
	a := &Activities{client: c, blobs: blobs, clouds: clouds, prober: health.Prober{Pool: pool}, zones: dns.Zones{Vault: secrets}}
	a.balancers = balancer.Balancers{Vault: secrets, Edges: balancer.Edges{Nginx: ssh.NewNginx(pool), Target: a.target}}
	return a
}

// Register adds the activities to a worker.
func (a *Activities) Register(r registry.Queue) {
	registry.Add(r, protocol.CallPublisher, a.askPublisher)
	registry.Add(r, protocol.DryRunPublication, a.tryPublication)
	registry.Add(r, protocol.ReadServices, a.readServices)
	registry.Add(r, protocol.ObserveServices, a.surveyServices)
	registry.Add(r, protocol.CheckServerHealth, a.checkRecovery)
	registry.Add(r, protocol.ReviewRollout, a.reviewRollout)
	registry.Add(r, protocol.CheckCutover, a.checkHandover)
	registry.Add(r, protocol.ReconcileBalancer, a.balance)
	registry.Add(r, protocol.ReconcileRecord, a.point)
}

func (a *Activities) target(ctx context.Context, cluster, server string) (protocol.Target, error) {
	state, err := entity.Server(ctx, a.client, cluster, server, protocol.StatusFilter{})
	return state.Target(), err
}

func (a *Activities) readServices(ctx context.Context, ref protocol.BlobRef) (desired.Services, error) {
	p, err := a.plan(ctx, ref)
	return p.Services, err
}

// plan returns an empty one for no digest, and with any error.
func (a *Activities) plan(ctx context.Context, ref protocol.BlobRef) (*desired.Cluster, error) {
	if ref.Digest == "" {
		return &desired.Cluster{}, nil
	}
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Digest)
	if err != nil {
		return &desired.Cluster{}, err
	}
	return p, nil
}
