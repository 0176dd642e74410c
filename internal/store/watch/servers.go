package watch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	parallelQueries = 8
	// roundTimeout bounds both one query and the time in which queries are started, while the run is open.
	roundTimeout = 4 * time.Second
	// slowFailure is how long a query must have taken for its error to count as a timeout. The error itself does not
	// tell: Temporal gives up before the deadline, with one of several errors.
	slowFailure = roundTimeout / 4
)

// serverPoller holds the last known state of each of a run's servers.
type serverPoller struct {
	client  client.Client
	cluster string
	servers []polledServer
	// next is the index at which pollSome continues.
	next int
}

type polledServer struct {
	state protocol.ServerState
	// lastSeq is the sequence number of the last event received.
	lastSeq int
}

func newServerPoller(c client.Client, clusterName string, names []string) *serverPoller {
	poller := &serverPoller{client: c, cluster: clusterName}
	for _, name := range names {
		poller.servers = append(poller.servers, polledServer{state: entity.EmptyServer(clusterName, name)})
	}
	return poller
}

// pollSome queries unfinished servers of an open run. It stops early, so that a large cluster shows progress:
//   - after roundTimeout, in which case the next call continues with the next server;
//   - at a server that times out and has not been seen in the run. Its first workflow task is still queued, as are
//     those of the servers after it, so the next call starts again from the first server.
func (p *serverPoller) pollSome(ctx context.Context, run *protocol.RunProgress) error {
	var group errgroup.Group
	group.SetLimit(parallelQueries)
	var reachedBacklog atomic.Bool
	started := time.Now()

	for ; p.next < len(p.servers); p.next++ {
		if reachedBacklog.Load() || time.Since(started) >= roundTimeout {
			break
		}
		index := p.next
		if hasFinished(p.servers[index].state, run) {
			continue
		}

		wasSeen := isAssigned(p.servers[index].state, run)
		group.Go(func() error {
			queried := time.Now()
			err := p.pollOne(ctx, run, index, roundTimeout)
			timedOut := err != nil && time.Since(queried) > slowFailure
			if !timedOut {
				return err
			}
			// The run has just answered, so Temporal is up and this server is only slow.
			if !wasSeen {
				reachedBacklog.Store(true)
			}
			return nil
		})
	}

	err := group.Wait()
	if reachedBacklog.Load() || p.next == len(p.servers) {
		p.next = 0
	}
	return err
}

// pollAll queries every unfinished server. The last view of a run is its result, so it has to be complete.
func (p *serverPoller) pollAll(ctx context.Context, run *protocol.RunProgress) error {
	var group errgroup.Group
	group.SetLimit(parallelQueries)
	for index := range p.servers {
		if !hasFinished(p.servers[index].state, run) {
			group.Go(func() error { return p.pollOne(ctx, run, index, queryTimeout) })
		}
	}
	return group.Wait()
}

// pollOne updates one server's state, if the server is working for this run.
func (p *serverPoller) pollOne(ctx context.Context, run *protocol.RunProgress, index int, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	server := &p.servers[index]
	newEvents := protocol.StatusFilter{EventsAfter: server.lastSeq}
	state, err := entity.Server(ctx, p.client, p.cluster, server.state.Name, newEvents)
	if entity.IsQueryFailure(err) {
		// The view's Failures say why this server's workflow fails.
		return nil
	}
	if err != nil {
		return err
	}

	// The run sends nothing to a server that is up to date, so that server still has the job of an earlier run.
	if run.PlanSummary.UpToDate.Has(index) && state.Job != nil {
		state = state.WithSkippedJob(run.Run)
	}
	if !isAssigned(state, run) {
		return nil
	}

	if len(state.Events) > 0 {
		server.lastSeq = state.Events[len(state.Events)-1].Seq
	}
	state.Events = slices.DeleteFunc(state.Events, func(event ledger.Event) bool {
		return event.Run != state.Job.Run.Number
	})
	server.state = state
	return nil
}

// clearEvents forgets the events that the last view has delivered.
func (p *serverPoller) clearEvents() {
	for i := range p.servers {
		p.servers[i].state.Events = nil
	}
}

// participants returns the states of the servers that the run has assigned work to.
func (p *serverPoller) participants(run *protocol.RunProgress) []protocol.ServerState {
	var states []protocol.ServerState
	for _, server := range p.servers {
		if isAssigned(server.state, run) && !server.state.Job.Excluded {
			states = append(states, server.state)
		}
	}
	return states
}

// isAssigned reports whether a server's current job belongs to the run.
func isAssigned(server protocol.ServerState, run *protocol.RunProgress) bool {
	return server.Job != nil && server.Job.Run.Nonce == run.Nonce
}

func hasFinished(server protocol.ServerState, run *protocol.RunProgress) bool {
	return isAssigned(server, run) && server.Job.Done
}
