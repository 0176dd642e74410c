package marks

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/statemark"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// markedHosts is how many hosts every run marks. They are the same for all runs, so that two copies of a state
	// notice each other whichever servers they select.
	markedHosts = 3
	// candidateHosts is how far down the roster they are looked for.
	candidateHosts = 10
)

// workDirAccess is the part of ssh.WorkDirs that a Guard uses.
type workDirAccess interface {
	Read(ctx context.Context, target sshtarget.Target, timeout time.Duration) (ssh.WorkDirState, error)
	WriteStateMark(
		ctx context.Context, target sshtarget.Target, uid string, history ownership.MarkHistory,
	) (unknown ownership.Mark, err error)
}

// hostMarks reads and writes the marks on the first few hosts of a cluster.
type hostMarks struct {
	client   client.Client
	workDirs workDirAccess
}

// hostReading is what the first few hosts have answered. The fields of statemark.Observation explain it.
type hostReading struct {
	claimed []statemark.Host
	// targets is indexed like claimed.
	targets      []sshtarget.Target
	allUnclaimed bool
}

func (h hostMarks) read(ctx context.Context, state cluster.State, exclude []string) (hostReading, error) {
	servers, err := h.firstServers(ctx, state, exclude)
	if err != nil || len(servers) == 0 {
		return hostReading{}, err
	}

	dirs := make([]ssh.WorkDirState, len(servers))
	errs := make([]error, len(servers))
	var reads sync.WaitGroup
	for i, server := range servers {
		reads.Go(func() { dirs[i], errs[i] = h.workDirs.Read(ctx, server.Target(), readTimeout) })
	}
	reads.Wait()
	if err := ctx.Err(); err != nil {
		return hostReading{}, err
	}

	var reading hostReading
	unclaimed := 0
	for i, server := range servers {
		if errs[i] != nil {
			continue // A host that is down must not block work on the others.
		}
		if !dirs[i].Claimed {
			unclaimed++
			continue
		}
		host := statemark.Host{Name: server.Name, Dir: server.Dir, OwnerUID: dirs[i].Owner, Mark: dirs[i].StateMark}
		reading.claimed = append(reading.claimed, host)
		reading.targets = append(reading.targets, server.Target())
	}
	reading.allUnclaimed = unclaimed == len(servers)
	return reading, nil
}

// write puts the state's latest mark on the hosts that were read, one after the other. It fails at the first host that
// has got an unknown mark since then.
func (h hostMarks) write(ctx context.Context, reading hostReading, state cluster.State) error {
	for i, target := range reading.targets {
		// An error is ignored for the same reason as in read.
		unknown, _ := h.workDirs.WriteStateMark(ctx, target, state.UID, state.Marks)
		if unknown != "" {
			return failure.Permanent.Wrap(ownership.OvertakenError(reading.claimed[i].Name, unknown))
		}
	}
	return nil
}

// firstServers returns the first servers of the roster that Slipway has logged in to, and that should be up.
func (h hostMarks) firstServers(
	ctx context.Context, state cluster.State, exclude []string,
) ([]protocol.ServerState, error) {
	withoutEvents := protocol.StatusFilter{EventsAfter: math.MaxInt32}
	candidates := state.Roster[:min(len(state.Roster), candidateHosts)]

	var servers []protocol.ServerState
	for _, member := range candidates {
		if len(servers) == markedHosts {
			break
		}
		if slices.Contains(exclude, member.Name) {
			continue
		}
		server, err := entity.Server(ctx, h.client, state.Cluster, member.Name, withoutEvents)
		if err != nil {
			return nil, err
		}

		hasLoggedIn := server.Dir != "" && server.HostKey != ""
		isDown := server.ProviderState == protocol.ProviderAbsent || server.ProviderState == protocol.ProviderOff
		if hasLoggedIn && !isDown && !server.Removed {
			servers = append(servers, server)
		}
	}
	return servers, nil
}
