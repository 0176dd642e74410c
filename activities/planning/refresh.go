package planning

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	hostsAtOnce = 32
	// hostsAtOnceByBastion is as many handshakes as a bastion is given. Waiting there would count against a host.
	hostsAtOnceByBastion = 8
	// hostLimit is for one host, and refreshLimit for all, which keeps the activity within its own timeout.
	hostLimit    = 10 * time.Second
	refreshLimit = 6 * time.Minute
)

// refresh logs in to every selected host with the request's credentials, and reads its markers.
// The servers go by the indexes of the input's roster.
func (a *activities) refresh(ctx context.Context, query protocol.ChangeSetRequest, input *changeset.Input, servers []protocol.ServerState) error {
	credentials, err := a.blobs.Credentials(ctx, query.Cluster, query.Credentials)
	if err != nil {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, refreshLimit)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	if slices.ContainsFunc(input.Desired.Servers, func(s desired.Server) bool { return s.SSH.Bastion != nil }) {
		group.SetLimit(hostsAtOnceByBastion)
	}
	for i, planned := range input.Desired.Servers {
		server := servers[i]
		if server.Removed {
			server = entity.EmptyServer(query.Cluster, planned.Name)
		}
		server.SetHost(planned.Host, credentials.KeysFor(planned.Host))
		if !input.Selected.Has(i) || !canLogIn(input, &server, servers) {
			continue
		}
		group.Go(func() error {
			// A run that follows a plan may use that plan's connections.
			input.Records[i].Observed = a.readHost(reading, &server, query.Approved == "")
			return nil
		})
	}
	_ = group.Wait() // Each fault goes to its own server.
	return ctx.Err()
}

// canLogIn is false for a machine that the run has yet to make, start or replace, and for one behind such a bastion.
// It gives the server the address and the key of a bastion of the cluster's own.
func canLogIn(input *changeset.Input, server *protocol.ServerState, all []protocol.ServerState) bool {
	bastion := server.Host.SSH.Bastion
	if bastion != nil && bastion.Server != "" {
		at := slices.Index(input.Desired.ServerNames(), bastion.Server)
		if at < 0 || all[at].HostKey == "" || !isUp(input, &all[at]) {
			return false
		}
		server.Bastion = all[at].AsBastion()
	}
	return isUp(input, server) && !slices.Contains(input.Replace, server.Host.Name)
}

func isUp(input *changeset.Input, server *protocol.ServerState) bool {
	if server.Host.Hetzner == nil {
		return true
	}
	if input.Project == nil || server.Dir == "" || server.BootKey != nil {
		return false
	}
	machine := inventory.ByID(input.Project.Servers, server.ProviderID)
	return machine != nil && machine.Status == "running" && machine.IPv4 == server.PublicIP
}

func (a *activities) readHost(ctx context.Context, server *protocol.ServerState, anew bool) *changeset.HostObservation {
	target := server.Target()
	target.Dir = cmp.Or(server.Dir, server.WantedDir())
	if anew {
		a.folders.Disconnect(target)
	}
	folder, err := a.folders.Read(ctx, target, hostLimit)
	if err != nil {
		return &changeset.HostObservation{Error: text.Line(failure.Message(err), 300)}
	}
	return &changeset.HostObservation{
		HostMarkers: folder.HostMarkers, Dir: target.Dir, Owner: folder.Owner, Mark: folder.Mark,
		HostKey: folder.HostKey, PinnedKey: server.HostKey, NewKeys: newKeys(server.Host.Name, target, folder),
	}
}

func newKeys(server string, target protocol.Target, folder ssh.WorkDirState) (keys []changeset.HostKey) {
	via := target.Via
	if via != nil && via.Trust.TrustsOnFirstUse() {
		keys = append(keys, changeset.HostKey{Server: "bastion " + via.Address, Address: via.Address, Fingerprint: folder.BastionKey.Fingerprint()})
	}
	if target.Trust.TrustsOnFirstUse() {
		keys = append(keys, changeset.HostKey{Server: server, Address: target.Address, Fingerprint: folder.HostKey.Fingerprint()})
	}
	return keys
}
