package hetzner

import (
	"context"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/cloudinit"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
)

// createServer can be repeated because names are unique in a project: a second order for the
// same name fails, and the server that the first one made is then found by name and label.
func (a *activities) createServer(ctx context.Context, order protocol.Order) (protocol.Ordered, error) {
	api, err := a.open(order.Account)
	if err != nil {
		return protocol.Ordered{}, err
	}
	options, err := a.createOptions(order)
	if err != nil {
		return protocol.Ordered{}, protocol.Refused.Wrap(err)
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
	refusal := hetznerapi.Classify("creating "+order.Name, err)
	if protocol.KindOf(refusal) != protocol.Refused {
		return protocol.Ordered{}, refusal
	}
	existing, _, err := api.Server.GetByName(ctx, order.Name)
	switch {
	case err != nil:
		return protocol.Ordered{}, hetznerapi.Classify("looking for "+order.Name, err)
	case existing == nil:
		return protocol.Ordered{}, refusal
	}
	return protocol.Ordered{ID: existing.ID, Adopted: true}, protocol.Refused.Wrap(order.Owner.Check("server "+order.Name, existing.Labels))
}

func (a *activities) createOptions(order protocol.Order) (hcloud.ServerCreateOpts, error) {
	hostKey, err := a.key.Open(order.BootKey.Private)
	if err != nil {
		return hcloud.ServerCreateOpts{}, err
	}
	options := hcloud.ServerCreateOpts{
		Name:       order.Name,
		ServerType: &hcloud.ServerType{Name: order.Hetzner.Type},
		Image:      &hcloud.Image{Name: order.Hetzner.Image},
		SSHKeys:    []*hcloud.SSHKey{{ID: order.Key.ID}},
		Labels:     order.Owner.Labels(nil, nil, order.Labels),
	}
	if id, err := strconv.ParseInt(order.Hetzner.Image, 10, 64); err == nil {
		options.Image = &hcloud.Image{ID: id}
	}
	if order.Hetzner.Location != "" {
		options.Location = &hcloud.Location{Name: order.Hetzner.Location}
	}
	options.UserData, err = cloudinit.UserData(cloudinit.Settings{
		User: order.User, Port: order.Port, LoginKey: string(order.Key.Public),
		HostPrivateKey: string(hostKey), HostPublicKey: string(order.BootKey.Public),
	})
	return options, err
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
	return server, protocol.Refused.Wrap(ref.Owner.Check("server "+server.Name, server.Labels))
}

// openOwn is open and own, for a server that must exist.
func (a *activities) openOwn(ctx context.Context, ref protocol.CloudServer) (project, *hcloud.Server, error) {
	api, err := a.open(ref.Account)
	if err != nil {
		return api, nil, err
	}
	server, err := api.own(ctx, ref)
	if err == nil && server == nil {
		err = protocol.Refused.Errorf("%s has just been deleted; apply again to make a new one", ref.Name)
	}
	return api, server, err
}

func (a *activities) startServer(ctx context.Context, ref protocol.CloudServer) (protocol.Ordered, error) {
	api, server, err := a.openOwn(ctx, ref)
	if err != nil {
		return protocol.Ordered{}, err
	}
	action, _, err := api.Server.Poweron(ctx, server)
	if err != nil {
		return protocol.Ordered{}, hetznerapi.Classify("starting "+ref.Name, err)
	}
	return protocol.Ordered{ID: server.ID, Actions: []int64{action.ID}}, nil
}

func (a *activities) updateServer(ctx context.Context, update protocol.ServerUpdate) (protocol.None, error) {
	api, server, err := a.openOwn(ctx, update.CloudServer)
	if err == nil {
		_, _, err = api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Name: update.Name, Labels: update.Labels})
	}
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
		if _, _, err := api.Server.DeleteWithResult(ctx, server); err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
			return none, hetznerapi.Classify("deleting "+ref.Name, err)
		}
	}
	server, err = a.watch(ctx, api, ref, time.Now(), func(*hcloud.Server) (bool, error) { return false, nil })
	if err == nil && server != nil {
		err = protocol.NotReady.Errorf("%s is %s", ref.Name, server.Status)
	}
	return none, err
}
