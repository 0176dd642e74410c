package marks

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// reading is what the places of the marks have answered.
type reading struct {
	cloud *cloudMarks
	hosts []host
	// vanished is true if the state has left marks and nothing is left of the cluster, which is how a destroy leaves it.
	vanished bool
}

// Verify fails as Refused if the cloud or, with ssh, one of the first hosts has a mark that the state does not know.
func (m *Guard) Verify(ctx context.Context, state cluster.State, ssh bool) error {
	_, err := m.verify(ctx, state, ssh)
	return err
}

// verify also reports whether the marks that this state has left are all gone, although none of its runs is at work.
func (m *Guard) verify(ctx context.Context, state cluster.State, ssh bool) (gone bool, err error) {
	found, err := m.read(ctx, state, ssh)
	if err != nil {
		return false, err
	}
	// A run of this very state may have left its mark meanwhile.
	latest, err := entity.Cluster(ctx, m.client, state.Cluster)
	if err != nil || latest.UID != state.UID {
		return false, err
	}
	if err := refuseUnknown(latest.Marks, found.cloud, found.hosts); err != nil {
		return false, err
	}
	// Another state's recovery gives existing hosts a new owner. A run that has begun since may be taking them back.
	for _, h := range found.hosts {
		takesBack := latest.ActiveRun() != nil && h.mark.UnixTime() <= latest.Marks.Latest().UnixTime()
		if h.foreign != nil && !takesBack {
			return false, failure.Permanent.Errorf("%s: %v", h.place, h.foreign)
		}
	}
	gone = found.vanished && latest.ActiveRun() == nil
	if !gone {
		m.checks.of(state.Cluster).pass()
	}
	return gone, nil
}

func (m *Guard) read(ctx context.Context, state cluster.State, ssh bool) (found reading, err error) {
	// A run at work may have yet to leave its marks, or be removing them.
	expectsMarks := len(state.Marks) > 0 && state.ActiveRun() == nil
	var cloudIsEmpty, allUnclaimed bool
	var group errgroup.Group
	if state.Project.IsBound() {
		group.Go(func() error {
			credentials, err := m.blobs.Credentials(ctx, state.Cluster, state.Credentials)
			if err != nil {
				return err
			}
			limited, cancel := context.WithTimeout(ctx, readLimit)
			defer cancel()
			found.cloud, _ = m.readCloud(limited, protocol.HetznerAccount{Access: credentials.Cloud, Owner: state.Owner})
			cloudIsEmpty = expectsMarks && found.cloud.isEmpty(limited)
			return nil
		})
	}
	if ssh {
		group.Go(func() (err error) {
			found.hosts, allUnclaimed, err = m.readHosts(ctx, state, nil)
			return err
		})
	}
	err = group.Wait()
	found.vanished = expectsMarks && len(found.hosts) == 0 && (cloudIsEmpty || allUnclaimed && !state.Project.IsBound())
	return found, err
}
