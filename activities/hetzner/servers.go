package hetzner

import (
	"context"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// createServer can be repeated because names are unique in a project: a second order for the
// same name fails, and the server that the first one made is then found by name and label.
func (a *activities) createServer(ctx context.Context, order protocol.CreateServerRequest) (protocol.ServerActions, error) {
	api, err := a.open(order.HetznerAccount)
	if err != nil {
		return protocol.ServerActions{}, err
	}
	options, err := a.createOptions(ctx, order)
	if err != nil {
		return protocol.ServerActions{}, err
	}
	result, _, err := api.Server.Create(ctx, options)
	if err == nil {
		ordered := protocol.ServerActions{ID: result.Server.ID}
		for _, action := range append(result.NextActions, result.Action) {
			ordered.ActionIDs = append(ordered.ActionIDs, action.ID)
		}
		return ordered, nil
	}
	// Any refusal can follow a lost reply: the first order may have used up the quota, say.
	refusal := hetznerapi.Classify("creating "+order.Name+" as "+order.Type, err)
	if failure.KindOf(refusal) != failure.Permanent {
		return protocol.ServerActions{}, refusal
	}
	if hetznerapi.IsSoldOut(err) {
		refusal = failure.SoldOut.Errorf("%s", failure.Message(refusal))
	}
	existing, _, err := api.Server.GetByName(ctx, order.Name)
	switch {
	case err != nil:
		return protocol.ServerActions{}, hetznerapi.Classify("looking for "+order.Name, err)
	case existing == nil:
		return protocol.ServerActions{}, refusal
	}
	return protocol.ServerActions{ID: existing.ID, AlreadyExisted: true}, failure.Permanent.Wrap(order.Owner.Check("server "+order.Name, existing.Labels))
}

func (a *activities) createOptions(ctx context.Context, order protocol.CreateServerRequest) (options hcloud.ServerCreateOpts, err error) {
	purchase := order.Options
	options = hcloud.ServerCreateOpts{
		Name: order.Name, ServerType: &hcloud.ServerType{Name: order.Type}, Image: &hcloud.Image{Name: purchase.Image},
		SSHKeys: []*hcloud.SSHKey{{ID: purchase.SSHKey.ID}}, Labels: order.Owner.Labels(nil, nil, order.Labels),
	}
	if id, err := strconv.ParseInt(purchase.Image, 10, 64); err == nil {
		options.Image = &hcloud.Image{ID: id}
	}
	if order.Hetzner.Location != "" {
		options.Location = &hcloud.Location{Name: order.Hetzner.Location}
	}
	if order.Hetzner.PrivateOnly {
		options.PublicNet = &hcloud.ServerCreatePublicNet{}
	}
	// With the firewall in the order, the server is never without it.
	if purchase.Firewall.ID != 0 {
		options.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: purchase.Firewall.ID}}}
	}
	if purchase.PlacementGroup.ID != 0 {
		options.PlacementGroup = &hcloud.PlacementGroup{ID: purchase.PlacementGroup.ID}
	}
	if purchase.AttachNetworkLater {
		options.StartAfterCreate = new(false)
	} else if order.NetworkID != 0 {
		options.Networks = []*hcloud.Network{{ID: order.NetworkID}}
	}
	options.UserData, err = a.userData(ctx, order)
	return options, err
}

func (a *activities) userData(ctx context.Context, order protocol.CreateServerRequest) (string, error) {
	hostKey, err := a.key.Open(order.BootKey.Private)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	p, err := a.blobs.Desired(ctx, order.Owner.Cluster, order.Desired)
	if err != nil {
		return "", err
	}
	return cloudinit.UserData(cloudinit.Settings{
		User: order.User, Port: order.Port, LoginKey: order.Options.PublicKey,
		HostPrivateKey: string(hostKey), HostPublicKey: string(order.BootKey.Public), ExtraUserData: p.Hetzner.UserData[order.Hetzner.UserData],
	})
}

// own fetches a server that is about to be written to. It returns nil if there is none.
func (p project) own(ctx context.Context, ref protocol.HetznerServerRef) (server *hcloud.Server, err error) {
	if ref.ID != 0 {
		server, _, err = p.Server.GetByID(ctx, ref.ID)
	} else if server, _, err = p.Server.GetByName(ctx, ref.Name); server != nil && !ref.Owner.Owns(server.Labels) {
		server = nil
	}
	if err != nil || server == nil {
		return nil, hetznerapi.Classify("looking at "+ref.Name, err)
	}
	return server, p.mayWrite("server "+server.Name, server.Labels, ref.AllowAdoption)
}

// openOwn is open and own, for a server that must exist.
func (a *activities) openOwn(ctx context.Context, ref protocol.HetznerServerRef) (project, *hcloud.Server, error) {
	api, err := a.open(ref.HetznerAccount)
	if err != nil {
		return api, nil, err
	}
	server, err := api.own(ctx, ref)
	if err == nil && server == nil {
		err = failure.Permanent.Errorf("%s has just been deleted; apply again to make a new one", ref.Name)
	}
	return api, server, err
}

func (p project) server(ctx context.Context, found *hcloud.Server) *handle {
	return &handle{
		Resource: hetznerapi.ServerOf(found).Resource,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.Server.Update(ctx, found, hcloud.ServerUpdateOpts{Name: name, Labels: labels}))
		},
		protect: func(on bool) (*hcloud.Action, *hcloud.Response, error) {
			return p.Server.ChangeProtection(ctx, found, hcloud.ServerChangeProtectionOpts{Delete: &on, Rebuild: &on})
		},
		remove: func() error {
			deletion, _, err := p.Server.DeleteWithResult(ctx, found)
			if err != nil {
				return err
			}
			return p.AwaitActions(ctx, deletion.Action)
		},
	}
}

// stray is for a run's own steps on a server, as opposed to those of that server's workflow.
func (p project) stray(ctx context.Context, step changeset.Step) (*handle, error) {
	found, _, err := p.Server.GetByID(ctx, step.ID)
	if found == nil || err != nil {
		return nil, err
	}
	return p.server(ctx, found), nil
}

func (a *activities) updateServer(ctx context.Context, update protocol.UpdateServerRequest) (protocol.None, error) {
	api, server, err := a.openOwn(ctx, update.HetznerServerRef)
	if err != nil {
		return protocol.None{}, hetznerapi.Classify("updating "+update.Name, err)
	}
	// The plan of an adoption lifts no protection.
	if update.AllowAdoption && server.Protection.Delete && server.Labels[ownership.LabelProtect] != "" {
		update.Protect, update.Labels[ownership.LabelProtect] = true, server.Labels[ownership.LabelProtect]
	}
	err = api.keepUp(ctx, api.server(ctx, server), update.Name, update.Labels, update.Protect)
	return protocol.None{}, hetznerapi.Classify("updating "+update.Name, err)
}

// deleteServer returns once the API has said that the server is gone.
func (a *activities) deleteServer(ctx context.Context, ref protocol.HetznerServerRef) (none protocol.None, err error) {
	api, err := a.open(ref.HetznerAccount)
	if err != nil {
		return none, err
	}
	server, err := api.own(ctx, ref)
	if err != nil || server == nil {
		return none, err
	}
	ref.ID = server.ID
	if server.Status != hcloud.ServerStatusDeleting {
		return none, hetznerapi.Classify("deleting "+ref.Name, hetznerapi.IgnoreNotFound(api.server(ctx, server).remove()))
	}
	server, err = a.watch(ctx, api, ref, time.Now(), func(*hcloud.Server) (bool, error) { return false, nil })
	if err == nil && server != nil {
		err = failure.NotReady.Errorf("%s is %s", ref.Name, server.Status)
	}
	return none, err
}
