package hetzner

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/client/hetznerapi"
)

const (
	maxListedRuns = 32
	// pauseGrowth is added to the pause with each listing of a run. The first few listings cost next to nothing, and
	// make a small cluster feel quick.
	pauseGrowth = 100 * time.Millisecond
)

// serverListings lets all servers of a run wait on one listing of their cluster. If each polled for itself, they would
// use up the project's rate limit within minutes.
type serverListings struct {
	mutex   sync.Mutex
	byNonce *lru.Cache[string, *sharedListing]
}

func newServerListings() *serverListings {
	byNonce, _ := lru.New[string, *sharedListing](maxListedRuns) // It fails only for a size below one.
	return &serverListings{byNonce: byNonce}
}

func (l *serverListings) forRun(nonce string) *sharedListing {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	shared, found := l.byNonce.Get(nonce)
	if !found {
		shared = &sharedListing{lock: semaphore.NewWeighted(1)}
		l.byNonce.Add(nonce, shared)
	}
	return shared
}

// sharedListing is the last listing of one run.
type sharedListing struct {
	// lock is held for a whole listing, and protects the other fields.
	lock      *semaphore.Weighted
	count     int
	startedAt time.Time
	servers   map[int64]*hcloud.Server
	err       error
}

// list returns the cluster's servers by ID, from a listing that started after the given time.
// The callers that were waiting when a listing failed share its error. Later ones try again.
func (l *sharedListing) list(ctx context.Context, api project, after time.Time) (map[int64]*hcloud.Server, error) {
	calledAt := time.Now()
	if err := l.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.lock.Release(1)

	startedWhileWaiting := l.startedAt.After(calledAt)
	isRecentEnough := l.startedAt.After(after) && l.err == nil
	if startedWhileWaiting || isRecentEnough {
		return l.servers, l.err
	}

	nextAllowedAt := l.startedAt.Add(l.pause())
	if err := hetznerapi.Sleep(ctx, time.Until(nextAllowedAt)); err != nil {
		return nil, err
	}

	l.count++
	startedAt := time.Now()
	listed, err := api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: api.ListOwned()})
	servers := map[int64]*hcloud.Server{}
	for _, s := range listed {
		servers[s.ID] = s
	}

	// The cancellation of one caller must not become the error of the others.
	if ctx.Err() == nil {
		l.startedAt = startedAt
		l.servers = servers
		l.err = err
	}
	return servers, err
}

// pause returns the time from the start of the last listing to that of the next.
func (l *sharedListing) pause() time.Duration {
	pages := 1 + len(l.servers)/hetznerapi.PageSize
	return min(time.Duration(pages)*hetznerapi.PollInterval, time.Duration(l.count)*pauseGrowth)
}
