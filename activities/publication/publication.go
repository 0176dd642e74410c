// Package publication holds the activities of a cluster's publisher, and those that lead to it.
package publication

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/balancer"
	"github.com/slipway/slipway/activities/dns"
	"github.com/slipway/slipway/activities/health"
	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/activities/internal/vault"
	"github.com/slipway/slipway/activities/remote"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/entity"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/sshconn"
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
	pool, secrets := sshconn.NewPool(keys), vault.Vault{Blobs: blobs, Key: keys.Key, Clouds: clouds}
	a := &Activities{client: c, blobs: blobs, clouds: clouds, prober: health.Prober{Pool: pool}, zones: dns.Zones{Vault: secrets}}
	a.balancers = balancer.Balancers{Vault: secrets, Edges: balancer.Edges{Nginx: remote.NewNginx(pool), Target: a.target}}
	return a
}

// Register adds the activities to a worker.
func (a *Activities) Register(r worker.ActivityRegistry) {
	pulse.Register(r, protocol.AskPublisher, a.askPublisher)
	pulse.Register(r, protocol.TryPublication, a.tryPublication)
	pulse.Register(r, protocol.ReadServices, a.readServices)
	pulse.Register(r, protocol.SurveyServices, a.surveyServices)
	pulse.Register(r, protocol.CheckRecovery, a.checkRecovery)
	pulse.Register(r, protocol.ReviewRollout, a.reviewRollout)
	pulse.Register(r, protocol.CheckHandover, a.checkHandover)
	pulse.Register(r, protocol.Balance, a.balance)
	pulse.Register(r, protocol.Point, a.point)
}

func (a *Activities) target(ctx context.Context, cluster, server string) (protocol.Target, error) {
	state, err := entity.Server(ctx, a.client, cluster, server, protocol.StatusFilter{})
	return state.Target(), err
}

func (a *Activities) readServices(ctx context.Context, ref protocol.BlobRef) (plan.Services, error) {
	p, err := a.plan(ctx, ref)
	return p.Services, err
}

// plan returns an empty one for no digest, and with any error.
func (a *Activities) plan(ctx context.Context, ref protocol.BlobRef) (*plan.Plan, error) {
	if ref.Digest == "" {
		return &plan.Plan{}, nil
	}
	p, err := a.blobs.Plan(ctx, ref.Cluster, ref.Digest)
	if err != nil {
		return &plan.Plan{}, err
	}
	return p, nil
}
