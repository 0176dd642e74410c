// Package hetznerapi is how every activity reaches the Hetzner Cloud API: within the rate limit, without retries of
// its own, and with errors that are classified by what a workflow can do about them.
//
// Start with Clients.Open. Every request passes through transport.go and rate_limit.go, and every error should pass
// through Classify (errors.go). actions.go waits for asynchronous operations, and inventory.go reads a whole project.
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
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// PageSize is the largest page that the API returns.
const PageSize = 50

const (
	maxProjects = 64
	// maxQueuedRequests is how many requests may wait for the rate limit before Open fails.
	maxQueuedRequests = 20
	maxRequestTimeout = 30 * time.Second
	// minTries is how many requests that time out must fit into an account's retry timeout.
	minTries = 3
)

// Clients opens the clients of one worker. Those with the same token share a rate limiter and an action poller.
type Clients struct {
	key     seal.Key
	metrics client.MetricsHandler

	mutex sync.Mutex
	// projects is keyed by the hash of the endpoint and the token.
	projects *lru.Cache[digest.Digest, *project]
}

// project is what the clients with one token share.
type project struct {
	limiter *rateLimiter
	poller  *actionPoller
}

// NewClients takes the key that decrypts tokens.
func NewClients(key seal.Key, metrics client.MetricsHandler) *Clients {
	projects, _ := lru.New[digest.Digest, *project](maxProjects) // It fails only for a size below one.
	return &Clients{key: key, metrics: metrics, projects: projects}
}

// Client acts for one cluster in one project.
type Client struct {
	*hcloud.Client
	Owner ownership.Owner
	// TokenHash identifies the token without revealing it. It is stored in the cluster's state.
	TokenHash digest.Digest

	*project
}

// Open returns a client, and sends no request. It fails with failure.RateLimited while many requests are waiting for
// the rate limit already, so that the wait happens in the workflow, where users can see it.
func (c *Clients) Open(account hetzneraccess.Account) (Client, error) {
	token, err := c.key.Open(account.Access.Token)
	if err != nil {
		return Client{}, failure.Permanent.Wrap(err)
	}

	endpointAndToken := account.Access.Endpoint + "\n" + string(token)
	shared := c.findOrAddProject(digest.Of([]byte(endpointAndToken)))
	if shared.limiter.queued.Load() > maxQueuedRequests {
		// The limit refills at one request a second.
		return Client{}, rateLimitError(maxQueuedRequests * time.Second)
	}

	httpClient := &http.Client{Transport: transport{
		limiter: shared.limiter,
		timeout: min(maxRequestTimeout, account.Access.RetryTimeout()/minTries),
		metrics: c.metrics.WithTags(map[string]string{"cluster": account.Owner.Cluster}),
	}}
	api := hcloud.NewClient(
		hcloud.WithToken(string(token)),
		hcloud.WithEndpoint(cmp.Or(account.Access.Endpoint, hcloud.Endpoint)),
		hcloud.WithApplication("slipway", buildinfo.Version()),
		hcloud.WithHTTPClient(httpClient),
		// Workflows retry, where it is visible. The library's own retries would silently repeat a create.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	)
	tokenHash := digest.Of([]byte(account.Owner.UID + "\n" + endpointAndToken))
	return Client{Client: api, Owner: account.Owner, TokenHash: tokenHash, project: shared}, nil
}

func (c *Clients) findOrAddProject(key digest.Digest) *project {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	shared, found := c.projects.Get(key)
	if !found {
		shared = &project{limiter: newRateLimiter(), poller: newActionPoller()}
		c.projects.Add(key, shared)
	}
	return shared
}

// ListAll returns the options that list everything in the project, in as few requests as possible.
func ListAll() hcloud.ListOpts { return hcloud.ListOpts{PerPage: PageSize} }

// ListOwned is like ListAll, but lists only what has the cluster's UID.
func (c Client) ListOwned() hcloud.ListOpts {
	return hcloud.ListOpts{PerPage: PageSize, LabelSelector: c.Owner.Selector()}
}

// Sleep pauses to keep within the rate limit. It returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
