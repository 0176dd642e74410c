// Package marks keeps a copy of the state that another copy has overtaken from changing anything.
//
// Each run that changes something first records a mark in its state, and then leaves it in the cloud and on the first
// few hosts. It also leaves it on each host that it works on. A state that finds a mark which it does not know stops.
// A place that cannot be read says nothing, since a host that is down must not block work on the others.
package marks

import (
	"context"
	"math"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// Every changing run marks the same few hosts, so that two copies notice each other whichever servers they select.
	markedHosts = 3
	// candidateHosts is how far down the roster they are looked for.
	candidateHosts = 10
	// readLimit keeps a place that is down from holding up a run for long.
	readLimit = 5 * time.Second
)

// Guard reads and leaves them.
type Guard struct {
	client  client.Client
	blobs   *blob.Store
	clouds  *hetznerapi.Clients
	folders ssh.WorkDirs
	checks  checks
}

// New returns those of a worker.
func New(c client.Client, blobs *blob.Store, clouds *hetznerapi.Clients, folders ssh.WorkDirs) *Guard {
	return &Guard{client: c, blobs: blobs, clouds: clouds, folders: folders, checks: checks{byCluster: map[string]*check{}}}
}

// Register adds the activities to a worker.
func (m *Guard) Register(r registry.Queue) {
	registry.Add(r, protocol.WriteStateMark, m.leave)
	registry.Add(r, protocol.ClearStateMarks, m.clear)
}

// sighting is a mark, and where it was found.
type sighting struct {
	place string
	mark  ownership.Mark
}

// host is one that has answered, and has a folder of the cluster's.
type host struct {
	sighting
	target protocol.Target
	// foreign is set if another state has claimed the folder.
	foreign error
}

// leave reads every place before it writes to any. Otherwise a stale copy could leave a mark that shuts the current one out.
func (m *Guard) leave(ctx context.Context, order protocol.StateMarkRequest) (result protocol.StateMarkResult, err error) {
	state, err := entity.Cluster(ctx, m.client, order.Owner.Cluster)
	if err != nil {
		return result, err
	}
	recovers := order.Operation == cluster.Recover
	var hosts []host
	// A failover must not wait for the host that has died, and a recovery marks every host itself.
	if !recovers && order.Operation != cluster.MoveFloatingIP {
		hosts, _, err = m.readHosts(ctx, state, order.Exclude)
		if err != nil {
			return result, err
		}
	}
	cloud, err := m.readCloud(ctx, order.HetznerAccount)
	if err != nil {
		return result, err
	}
	if !recovers {
		if err := refuseUnknown(state.Marks, cloud, hosts); err != nil {
			return result, err
		}
	}
	// The state has the mark before any place does, so no crash leaves one that it does not know.
	if err := entity.RecordChange(ctx, m.client, state, cluster.Change{Nonce: order.Nonce, Mark: order.Mark}); err != nil {
		return result, err
	}
	m.checks.of(state.Cluster).pass()
	history := state.Marks.With(order.Mark)
	// The order is the same for every copy, so the first place decides between two that start together.
	for _, h := range hosts {
		unknown, _ := m.folders.WriteStateMark(ctx, h.target, state.UID, history) // A host that has just gone down says nothing.
		if unknown != "" {
			return result, failure.Permanent.Wrap(ownership.OvertakenError(h.place, unknown))
		}
	}
	if cloud == nil {
		return result, ctx.Err()
	}
	result.Note, err = cloud.replace(ctx, history, recovers)
	return result, err
}

func isRecovering(state cluster.State) bool {
	active := state.ActiveRun()
	return active != nil && active.Operation == cluster.Recover
}

func refuseUnknown(history ownership.MarkHistory, cloud *cloudMarks, hosts []host) error {
	seen := cloud.sightings()
	for _, h := range hosts {
		if h.foreign == nil {
			seen = append(seen, h.sighting)
		}
	}
	for _, s := range seen {
		if err := history.Check(s.place, s.mark); err != nil {
			return failure.Permanent.Wrap(err)
		}
	}
	return nil
}

// readHosts returns those of the first hosts that answer and have a claimed folder, in the roster's order.
// allUnclaimed is true if every one of the first hosts has answered that it has none.
func (m *Guard) readHosts(ctx context.Context, state cluster.State, exclude []string) (hosts []host, allUnclaimed bool, err error) {
	servers, err := m.firstServers(ctx, state, exclude)
	if err != nil || len(servers) == 0 {
		return nil, false, err
	}
	hosts = make([]host, len(servers))
	unclaimed := make([]bool, len(servers))
	var group errgroup.Group
	for i, server := range servers {
		group.Go(func() error {
			folder, err := m.folders.Read(ctx, server.Target(), readLimit)
			if err != nil || !folder.Claimed {
				unclaimed[i] = err == nil
				return ctx.Err()
			}
			hosts[i] = host{sighting: sighting{place: server.Name, mark: folder.Mark}, target: server.Target()}
			if folder.Owner != state.UID {
				hosts[i].foreign = ownership.ForeignHostError(server.Dir, state.Cluster, folder.Owner)
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(hosts, func(h host) bool { return h.place == "" }), !slices.Contains(unclaimed, false), err
}

func (m *Guard) firstServers(ctx context.Context, state cluster.State, exclude []string) ([]protocol.ServerState, error) {
	var servers []protocol.ServerState
	for _, member := range state.Roster[:min(len(state.Roster), candidateHosts)] {
		if len(servers) == markedHosts {
			break
		}
		if slices.Contains(exclude, member.Name) {
			continue
		}
		server, err := entity.Server(ctx, m.client, state.Cluster, member.Name, protocol.StatusFilter{EventsAfter: math.MaxInt32})
		if err != nil {
			return nil, err
		}
		gone := server.ProviderState == protocol.ProviderAbsent || server.ProviderState == protocol.ProviderOff
		if server.Dir != "" && server.HostKey != "" && !server.Removed && !gone {
			servers = append(servers, server)
		}
	}
	return servers, nil
}
