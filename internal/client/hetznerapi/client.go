// Package hetznerapi is how every activity reaches Hetzner: within the rate limit, with no
// retries of its own, and with errors sorted by what a workflow can do about them.
package hetznerapi

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// PageSize is the most that the API gives at once.
const PageSize = 50

// Clients opens clients. Those for one token share their knowledge of its budget, and their polling.
type Clients struct {
	key     seal.Key
	metrics client.MetricsHandler
	mutex   sync.Mutex
	byToken *lru.Cache[digest.Digest, *project]
}

type project struct {
	budget *budget
	poller *poller
}

// NewClients returns the clients of a worker.
func NewClients(key seal.Key, metrics client.MetricsHandler) *Clients {
	byToken, _ := lru.New[digest.Digest, *project](64) // Only a size below one is an error.
	return &Clients{key: key, metrics: metrics, byToken: byToken}
}

// Client acts for one cluster in one project.
type Client struct {
	*hcloud.Client
	Owner ownership.Owner
	// TokenHash is a hash that stands for the token.
	TokenHash digest.Digest
	*project
}

// Open fails as RateLimited while many wait for the budget already, so that the workflow can say what it waits for.
func (c *Clients) Open(account protocol.HetznerAccount) (Client, error) {
	const longQueue = 20
	token, err := c.key.Open(account.Access.Token)
	if err != nil {
		return Client{}, failure.Permanent.Wrap(err)
	}
	access := account.Access.Endpoint + "\n" + string(token)
	shared := c.project(digest.Of([]byte(access)))
	if shared.budget.queued.Load() > longQueue {
		return Client{}, rateLimited(longQueue * time.Second)
	}
	timeout := min(30*time.Second, account.Access.RetryTimeout()/3)
	return Client{
		Owner: account.Owner, TokenHash: digest.Of([]byte(account.Owner.UID + "\n" + access)), project: shared,
		Client: hcloud.NewClient(
			hcloud.WithToken(string(token)),
			hcloud.WithEndpoint(cmp.Or(account.Access.Endpoint, hcloud.Endpoint)),
			hcloud.WithApplication("slipway", buildinfo.Version()),
			hcloud.WithHTTPClient(&http.Client{Transport: transport{budget: shared.budget, timeout: timeout, metrics: c.metrics.WithTags(map[string]string{"cluster": account.Owner.Cluster})}}),
			// The workflows retry, where it shows. The client's own retries would repeat creates unseen.
			hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		),
	}, nil
}

func (c *Clients) project(token digest.Digest) *project {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	shared, found := c.byToken.Get(token)
	if !found {
		shared = &project{budget: newBudget(), poller: newPoller()}
		c.byToken.Add(token, shared)
	}
	return shared
}

// ListAll asks for whole pages of all that is in the project.
func ListAll() hcloud.ListOpts { return hcloud.ListOpts{PerPage: PageSize} }

// ListOwned asks for whole pages of what carries the cluster's UID.
func (c Client) ListOwned() hcloud.ListOpts {
	return hcloud.ListOpts{PerPage: PageSize, LabelSelector: c.Owner.Selector()}
}

// Sleep returns early, with an error, if the context ends.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Turn is a lock that can be given up on.
type Turn chan struct{}

// NewTurn returns a free turn.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Give ends the turn.
func (t Turn) Give() { <-t }
