package hetzner

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
)

// pausePerPage keeps the polling of a whole run under the one request a second that the rate limit refills.
const pausePerPage = 1200 * time.Millisecond

// listings lets all the servers of a run wait on one listing of their cluster, where each
// polling for itself would use up the project's requests within minutes.
type listings struct {
	mutex sync.Mutex
	byRun *lru.Cache[string, *sharedListing]
}

type sharedListing struct {
	// turn is a lock that can be given up on.
	turn chan struct{}
	last listing
}

type listing struct {
	began   time.Time
	servers map[int64]*hcloud.Server
	err     error
}

func newListings() *listings {
	byRun, _ := lru.New[string, *sharedListing](32) // Only a size below one is an error.
	return &listings{byRun: byRun}
}

func (l *listings) of(nonce string) *sharedListing {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	shared, found := l.byRun.Get(nonce)
	if !found {
		shared = &sharedListing{turn: make(chan struct{}, 1)}
		l.byRun.Add(nonce, shared)
	}
	return shared
}

// since returns a listing that began after the given time. Those who waited for one that failed share its error.
func (l *listings) since(ctx context.Context, api project, ref protocol.CloudServer, since time.Time) (listing, error) {
	asked := time.Now()
	shared := l.of(ref.Nonce)
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return listing{}, ctx.Err()
	}
	if last := shared.last; last.began.After(asked) || last.began.After(since) && last.err == nil {
		return last, last.err
	}
	pages := time.Duration(1 + len(shared.last.servers)/hetznerapi.PageSize)
	select {
	case <-time.After(time.Until(shared.last.began.Add(pages * pausePerPage))):
	case <-ctx.Done():
		return listing{}, ctx.Err()
	}
	next := listing{began: time.Now(), servers: map[int64]*hcloud.Server{}}
	var servers []*hcloud.Server
	servers, next.err = api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: hetznerapi.PageSize, LabelSelector: ref.Owner.Selector()}})
	for _, server := range servers {
		next.servers[server.ID] = server
	}
	if ctx.Err() == nil {
		shared.last = next
	}
	return next, next.err
}
