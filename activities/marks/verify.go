package marks

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/statemark"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// Verify returns a failure.Permanent if the Hetzner project has a mark that the state does not know.
// With useSSH it also checks the marks and the owners of the first few hosts.
func (g *Guard) Verify(ctx context.Context, state cluster.State, useSSH bool) error {
	_, err := g.verify(ctx, state, useSSH)
	return err
}

// verify also reports whether another copy of the state seems to have destroyed the cluster.
func (g *Guard) verify(ctx context.Context, state cluster.State, useSSH bool) (looksDestroyed bool, err error) {
	found, err := g.observe(ctx, state, useSSH)
	if err != nil {
		return false, err
	}

	// The state is read again, since one of its own runs may have written a mark in the meantime.
	latest, err := entity.Cluster(ctx, g.client, state.Cluster)
	if err != nil || latest.UID != state.UID {
		return false, err
	}
	if err := found.CheckMarks(latest); err != nil {
		return false, failure.Permanent.Wrap(err)
	}
	if err := found.CheckHostOwners(latest); err != nil {
		return false, failure.Permanent.Wrap(err)
	}

	if found.LooksDestroyed(state) && latest.ActiveRun() == nil {
		return true, nil
	}
	g.verifications.of(state.Cluster).recordSuccess()
	return false, nil
}

// observe reads Hetzner and the hosts at the same time. It fails only if Temporal does, or the context ends.
func (g *Guard) observe(ctx context.Context, state cluster.State, useSSH bool) (statemark.Observation, error) {
	var found statemark.Observation
	var hosts hostReading
	var group errgroup.Group
	if state.Project.IsBound() {
		group.Go(func() (err error) {
			found, err = g.observeHetzner(ctx, state)
			return err
		})
	}
	if useSSH {
		group.Go(func() (err error) {
			hosts, err = g.hosts.read(ctx, state, nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return statemark.Observation{}, err
	}

	found.Hosts = hosts.claimed
	found.AllHostsUnclaimed = hosts.allUnclaimed
	return found, nil
}

// observeHetzner returns an empty observation if the project cannot be read, which proves nothing either way.
func (g *Guard) observeHetzner(ctx context.Context, state cluster.State) (statemark.Observation, error) {
	var found statemark.Observation
	credentials, err := g.blobs.Credentials(ctx, state.Cluster, state.Credentials)
	if err != nil || credentials.Hetzner.Token == "" {
		return found, err
	}

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	project, readErr := g.readHetzner(ctx, hetzneraccess.Account{Access: credentials.Hetzner, Owner: state.Owner})
	if readErr == nil {
		found.HetznerMarks = project.marks()
		// This takes a request of its own, so it is skipped when the answer cannot matter.
		found.HetznerIsEmpty = statemark.ExpectsMarks(state) && project.isEmpty(ctx)
	}
	return found, nil
}
