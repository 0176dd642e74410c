package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

type server struct {
	inventory.Server
	metadataOnly
	api project
	raw *hcloud.Server
}

func (p project) newServer(raw *hcloud.Server) server {
	return server{Server: hetznerapi.ServerOf(raw), api: p, raw: raw}
}

// serverFor is for the steps that a run applies to a server that has no workflow, such as an orphaned one.
func (p project) serverFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, _, err := p.Server.GetByID(ctx, step.ID)
	if err != nil || raw == nil {
		return nil, err
	}
	return p.newServer(raw), nil
}

// findServer gets a server that is about to be written to, and fails unless the cluster may do that.
func (a *activities) findServer(ctx context.Context, ref protocol.HetznerServerRef) (s server, exists bool, err error) {
	api, err := a.open(ref.Account)
	if err != nil {
		return server{}, false, err
	}
	raw, err := api.getServer(ctx, ref)
	if err != nil {
		return server{}, false, hetznerapi.Classify("reading server "+ref.Name, err)
	}
	if raw == nil {
		return server{}, false, nil
	}

	if err := api.checkOwner("server "+raw.Name, raw.Labels, ref.AllowAdoption); err != nil {
		return server{}, false, err
	}
	return api.newServer(raw), true, nil
}

// openServer is findServer for a server that must exist.
func (a *activities) openServer(ctx context.Context, ref protocol.HetznerServerRef) (server, error) {
	s, exists, err := a.findServer(ctx, ref)
	if err == nil && !exists {
		return server{}, deletedError(ref.Name)
	}
	return s, err
}

// getServer returns nil if there is no such server. A reference without an ID is to a server that may never have been
// created, so someone else's server of that name does not count.
func (p project) getServer(ctx context.Context, ref protocol.HetznerServerRef) (*hcloud.Server, error) {
	if ref.ID != 0 {
		raw, _, err := p.Server.GetByID(ctx, ref.ID)
		return raw, err
	}

	raw, _, err := p.Server.GetByName(ctx, ref.Name)
	if err != nil || raw == nil || !p.Owner.Owns(raw.Labels) {
		return nil, err
	}
	return raw, nil
}

func (s server) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := s.api.Server.Update(ctx, s.raw, hcloud.ServerUpdateOpts{Name: name, Labels: labels})
	return err
}

func (s server) setProtection(ctx context.Context, protect bool) error {
	// Hetzner requires the two protections of a server to be the same.
	options := hcloud.ServerChangeProtectionOpts{Delete: &protect, Rebuild: &protect}
	action, _, err := s.api.Server.ChangeProtection(ctx, s.raw, options)
	return s.api.awaitAction(ctx, action, err)
}

func (s server) delete(ctx context.Context, _ changeset.Step) error {
	result, _, err := s.api.Server.DeleteWithResult(ctx, s.raw)
	if err != nil {
		return err
	}
	return s.api.AwaitActions(ctx, result.Action)
}

// updateServer sets a server's name, labels and protection.
func (a *activities) updateServer(ctx context.Context, request protocol.UpdateServerRequest) (protocol.None, error) {
	s, err := a.openServer(ctx, request.HetznerServerRef)
	if err != nil {
		return protocol.None{}, err
	}

	// The plan of an adoption shows no lifted protection, so none is lifted.
	if request.AllowAdoption && ownership.IsProtectedBySlipway(s.Protected, s.Labels) {
		request.Protect = true
		request.Labels[ownership.LabelProtect] = s.Labels[ownership.LabelProtect]
	}
	err = ensureMetadataAndProtection(ctx, s, request.Name, request.Labels, request.Protect)
	return protocol.None{}, hetznerapi.Classify("updating "+request.Name, err)
}

// changeServerNetwork attaches a server to a subnet or, if the request has none, detaches it from the network.
func (a *activities) changeServerNetwork(
	ctx context.Context, request protocol.ServerNetworkRequest,
) (protocol.None, error) {
	s, err := a.openServer(ctx, request.HetznerServerRef)
	if err != nil {
		return protocol.None{}, err
	}

	target := &hcloud.Network{ID: request.NetworkID}
	isAttached := s.raw.PrivateNetFor(target) != nil
	shouldBeAttached := request.Subnet.IsValid()
	if isAttached == shouldBeAttached {
		return protocol.None{}, nil
	}

	var action *hcloud.Action
	if shouldBeAttached {
		options := hcloud.ServerAttachToNetworkOpts{Network: target, IPRange: hetznerapi.IPNet(request.Subnet)}
		action, _, err = s.api.Server.AttachToNetwork(ctx, s.raw, options)
		if hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded) {
			// The plan has found room in the network, so a server that has just been deleted still has the place.
			err = failure.Transient.Errorf("attaching %s to the network: %v", request.Name, err)
		}
	} else {
		action, _, err = s.api.Server.DetachFromNetwork(ctx, s.raw, hcloud.ServerDetachFromNetworkOpts{Network: target})
		err = hetznerapi.IgnoreCodes(err, hcloud.ErrorCodeNotFound, hcloud.ErrorCodeServerNotAttachedToNetwork)
	}
	err = s.api.awaitAction(ctx, action, err)
	return protocol.None{}, hetznerapi.Classify("changing the network of "+request.Name, err)
}

// deleteServer succeeds only once the API has said that the server is gone.
func (a *activities) deleteServer(ctx context.Context, ref protocol.HetznerServerRef) (protocol.None, error) {
	s, exists, err := a.findServer(ctx, ref)
	if err != nil || !exists {
		return protocol.None{}, err
	}
	if s.raw.Status != hcloud.ServerStatusDeleting {
		err = hetznerapi.IgnoreNotFound(s.delete(ctx, changeset.Step{}))
		return protocol.None{}, hetznerapi.Classify("deleting "+ref.Name, err)
	}

	// An earlier request is under way, and its response with the action's ID was lost.
	ref.ID = s.ID
	never := func(*hcloud.Server) bool { return false }
	remaining, err := a.watchServer(ctx, s.api, ref, time.Now(), never)
	if err == nil && remaining != nil {
		err = failure.NotReady.Errorf("%s is %s", ref.Name, remaining.Status)
	}
	return protocol.None{}, err
}
