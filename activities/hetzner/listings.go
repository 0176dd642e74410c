package hetzner

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
)

// listings lets all the servers of a run wait on one listing of their cluster, where each
// polling for itself would use up the project's requests within minutes.
type listings struct {
	mutex sync.Mutex
	byRun *lru.Cache[string, *sharedListing]
}

type sharedListing struct {
	turn  hetznerapi.Turn
	last  listing
	polls int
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
		shared = &sharedListing{turn: hetznerapi.NewTurn()}
		l.byRun.Add(nonce, shared)
	}
	return shared
}

// since returns a listing that began after the given time. Those who waited for one that failed share its error.
func (l *listings) since(ctx context.Context, api project, ref protocol.HetznerServerRef, since time.Time) (listing, error) {
	asked := time.Now()
	shared := l.of(ref.Nonce)
	if err := shared.turn.Take(ctx); err != nil {
		return listing{}, err
	}
	defer shared.turn.Give()
	last := shared.last
	if last.began.After(asked) || last.began.After(since) && last.err == nil {
		return last, last.err
	}
	// A small cluster's first few looks cost next to nothing, and are what makes it feel quick.
	pause := min(time.Duration(1+len(shared.last.servers)/hetznerapi.PageSize)*hetznerapi.PollInterval, time.Duration(shared.polls)*100*time.Millisecond)
	if err := hetznerapi.Sleep(ctx, time.Until(shared.last.began.Add(pause))); err != nil {
		return listing{}, err
	}
	shared.polls++
	next := listing{began: time.Now(), servers: map[int64]*hcloud.Server{}}
	var servers []*hcloud.Server
	servers, next.err = api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: api.ListOwned()})
	for _, server := range servers {
		next.servers[server.ID] = server
	}
	if ctx.Err() == nil {
		shared.last = next
	}
	return next, next.err
}
