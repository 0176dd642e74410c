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
func (a *activities) createServer(ctx context.Context, order protocol.Order) (protocol.Ordered, error) {
	api, err := a.open(order.Account)
	if err != nil {
		return protocol.Ordered{}, err
	}
	options, err := a.createOptions(ctx, order)
	if err != nil {
		return protocol.Ordered{}, err
	}
	result, _, err := api.Server.Create(ctx, options)
	if err == nil {
		ordered := protocol.Ordered{ID: result.Server.ID}
		for _, action := range append(result.NextActions, result.Action) {
			ordered.Actions = append(ordered.Actions, action.ID)
		}
		return ordered, nil
	}
	// Any refusal can follow a lost reply: the first order may have used up the quota, say.
	refusal := hetznerapi.Classify("creating "+order.Name+" as "+order.Type, err)
	if failure.KindOf(refusal) != failure.Permanent {
		return protocol.Ordered{}, refusal
	}
	if hetznerapi.IsSoldOut(err) {
		refusal = failure.SoldOut.Errorf("%s", failure.Message(refusal))
	}
	existing, _, err := api.Server.GetByName(ctx, order.Name)
	switch {
	case err != nil:
		return protocol.Ordered{}, hetznerapi.Classify("looking for "+order.Name, err)
	case existing == nil:
		return protocol.Ordered{}, refusal
	}
	return protocol.Ordered{ID: existing.ID, Adopted: true}, failure.Permanent.Wrap(order.Owner.Check("server "+order.Name, existing.Labels))
}

func (a *activities) createOptions(ctx context.Context, order protocol.Order) (options hcloud.ServerCreateOpts, err error) {
	purchase := order.Purchase
	options = hcloud.ServerCreateOpts{
		Name: order.Name, ServerType: &hcloud.ServerType{Name: order.Type}, Image: &hcloud.Image{Name: purchase.Image},
		SSHKeys: []*hcloud.SSHKey{{ID: purchase.Key.ID}}, Labels: order.Owner.Labels(nil, nil, order.Labels),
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
	if purchase.JoinLater {
		options.StartAfterCreate = new(false)
	} else if order.Network != 0 {
		options.Networks = []*hcloud.Network{{ID: order.Network}}
	}
	options.UserData, err = a.userData(ctx, order)
	return options, err
}

func (a *activities) userData(ctx context.Context, order protocol.Order) (string, error) {
	hostKey, err := a.key.Open(order.BootKey.Private)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	p, err := a.blobs.Plan(ctx, order.Owner.Cluster, order.Plan)
	if err != nil {
		return "", err
	}
	return cloudinit.UserData(cloudinit.Settings{
		User: order.User, Port: order.Port, LoginKey: order.Purchase.PublicKey,
		HostPrivateKey: string(hostKey), HostPublicKey: string(order.BootKey.Public), Extra: p.Cloud.UserData[order.Hetzner.UserData],
	})
}

// own fetches a server that is about to be written to. It returns nil if there is none.
func (p project) own(ctx context.Context, ref protocol.CloudServer) (server *hcloud.Server, err error) {
	if ref.ID != 0 {
		server, _, err = p.Server.GetByID(ctx, ref.ID)
	} else if server, _, err = p.Server.GetByName(ctx, ref.Name); server != nil && !ref.Owner.Owns(server.Labels) {
		server = nil
	}
	if err != nil || server == nil {
		return nil, hetznerapi.Classify("looking at "+ref.Name, err)
	}
	return server, p.mayWrite("server "+server.Name, server.Labels, ref.TakeOver)
}

// openOwn is open and own, for a server that must exist.
func (a *activities) openOwn(ctx context.Context, ref protocol.CloudServer) (project, *hcloud.Server, error) {
	api, err := a.open(ref.Account)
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
			return p.Await(ctx, deletion.Action)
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

func (a *activities) updateServer(ctx context.Context, update protocol.ServerUpdate) (protocol.None, error) {
	api, server, err := a.openOwn(ctx, update.CloudServer)
	if err != nil {
		return protocol.None{}, hetznerapi.Classify("updating "+update.Name, err)
	}
	// The plan of an adoption lifts no protection.
	if update.TakeOver && server.Protection.Delete && server.Labels[ownership.LabelProtect] != "" {
		update.Protect, update.Labels[ownership.LabelProtect] = true, server.Labels[ownership.LabelProtect]
	}
	err = api.keepUp(ctx, api.server(ctx, server), update.Name, update.Labels, update.Protect)
	return protocol.None{}, hetznerapi.Classify("updating "+update.Name, err)
}

// deleteServer returns once the API has said that the server is gone.
func (a *activities) deleteServer(ctx context.Context, ref protocol.CloudServer) (none protocol.None, err error) {
	api, err := a.open(ref.Account)
	if err != nil {
		return none, err
	}
	server, err := api.own(ctx, ref)
	if err != nil || server == nil {
		return none, err
	}
	if ref.ID = server.ID; server.Status != hcloud.ServerStatusDeleting {
		return none, hetznerapi.Classify("deleting "+ref.Name, hetznerapi.IgnoreNotFound(api.server(ctx, server).remove()))
	}
	server, err = a.watch(ctx, api, ref, time.Now(), func(*hcloud.Server) (bool, error) { return false, nil })
	if err == nil && server != nil {
		err = failure.NotReady.Errorf("%s is %s", ref.Name, server.Status)
	}
	return none, err
}
