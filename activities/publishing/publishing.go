// Package publishing holds the activities of the Publisher workflow, and those through which other workflows use it.
//
// Start with Activities.Register, which lists them. A pass is one ObserveServices (observer.go), and then one activity
// for each load balancer and DNS record (reconcile.go), which the packages balancer and dns carry out. What to publish
// is decided in package publish.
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
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// Activities is shared by all queues of a process, so that they share its SSH connections.
type Activities struct {
	caller     publisherCaller
	observer   observer
	reconciler reconciler
	dryRunner  dryRunner
	rollouts   rolloutChecker
}

// New returns the activities of a process.
func New(c client.Client, blobs *blob.Store, hetzner *hetznerapi.Clients, keys sshconn.Keyring) *Activities {
	pool := sshconn.NewPool(keys)
	resolver := credentials.Resolver{Blobs: blobs, Key: keys.Key, Hetzner: hetzner}
	stored := store{client: c, blobs: blobs}

	observe := observer{
		store:   stored,
		hetzner: hetznerReader{blobs: blobs, clients: hetzner},
		prober:  health.Prober{Pool: pool},
	}
	reconcile := reconciler{
		client: c,
		balancers: balancer.Reconciler{
			Credentials: resolver,
			NginxHosts:  balancer.NginxHosts{Nginx: ssh.NewNginx(pool), Target: stored.sshTarget},
		},
		records: dns.Reconciler{Credentials: resolver},
	}

	return &Activities{
		caller:     publisherCaller{store: stored},
		observer:   observe,
		reconciler: reconcile,
		dryRunner:  dryRunner{store: stored, observer: observe, reconciler: reconcile},
		rollouts:   rolloutChecker{store: stored, observer: observe},
	}
}

// Register adds the activities to a worker.
func (a *Activities) Register(queue registry.Queue) {
	// The Publisher workflow runs these.
	registry.Add(queue, protocol.ReadServices, a.observer.readServices)
	registry.Add(queue, protocol.ObserveServices, a.observer.observe)
	registry.Add(queue, protocol.ReconcileBalancer, a.reconciler.reconcileBalancer)
	registry.Add(queue, protocol.ReconcileRecord, a.reconciler.reconcileRecord)

	// Other workflows run these. Only the first changes the publisher's state.
	registry.Add(queue, protocol.CallPublisher, a.caller.call)
	registry.Add(queue, protocol.DryRunPublication, a.dryRunner.dryRun)
	registry.Add(queue, protocol.CheckServerHealth, a.rollouts.checkServerHealth)
	registry.Add(queue, protocol.CheckCutover, a.rollouts.checkCutover)
	registry.Add(queue, protocol.ReviewRollout, a.rollouts.review)
}

// store reads what Temporal holds.
type store struct {
	client client.Client
	blobs  *blob.Store
}

// desiredState returns an empty desired state for an empty digest, which is what a cluster that publishes nothing has.
func (s store) desiredState(ctx context.Context, cluster string, content digest.Digest) (*desired.Cluster, error) {
	if content == "" {
		return &desired.Cluster{}, nil
	}
	return s.blobs.Desired(ctx, cluster, content)
}

func (s store) services(ctx context.Context, cluster string, content digest.Digest) (desired.Services, error) {
	want, err := s.desiredState(ctx, cluster, content)
	if err != nil {
		return nil, err
	}
	return want.Services, nil
}

func (s store) sshTarget(ctx context.Context, cluster, server string) (sshtarget.Target, error) {
	state, err := entity.Server(ctx, s.client, cluster, server, protocol.StatusFilter{})
	return state.Target(), err
}
