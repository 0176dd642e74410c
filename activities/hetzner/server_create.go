package hetzner

import (
	"context"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// createServer sends the create request, and does not wait for the server. It can be repeated because names are unique
// in a project: a second request is refused, and the server from the first is then found by its name and labels.
func (a *activities) createServer(
	ctx context.Context, request protocol.CreateServerRequest,
) (protocol.ServerActions, error) {
	api, err := a.open(request.Account)
	if err != nil {
		return protocol.ServerActions{}, err
	}
	userData, err := a.userData(ctx, request)
	if err != nil {
		return protocol.ServerActions{}, err
	}

	result, _, err := api.Server.Create(ctx, serverCreateOptions(request, userData))
	if err != nil {
		return api.handleCreateError(ctx, request, err)
	}

	created := protocol.ServerActions{ID: result.Server.ID}
	for _, action := range append(result.NextActions, result.Action) {
		created.ActionIDs = append(created.ActionIDs, action.ID)
	}
	return created, nil
}

// handleCreateError looks for the server after any refusal, not only one about its name. An earlier request whose
// response was lost may have used up the quota, or the last capacity for the type.
func (p project) handleCreateError(
	ctx context.Context, request protocol.CreateServerRequest, createErr error,
) (protocol.ServerActions, error) {
	classified := hetznerapi.Classify("creating "+request.Name+" as "+request.Type, createErr)
	kind := failure.KindOf(classified)
	if kind != failure.Permanent && kind != failure.Transient {
		return protocol.ServerActions{}, classified
	}

	existing, _, err := p.Server.GetByName(ctx, request.Name)
	switch {
	case err != nil:
		return protocol.ServerActions{}, hetznerapi.Classify("looking for "+request.Name, err)
	case existing != nil:
		return p.resumeCreation(ctx, existing)
	case mayBeHeldByDeletedServer(request, createErr):
		return protocol.ServerActions{}, failure.Transient.Errorf("%s", failure.Message(classified))
	case hetznerapi.IsSoldOut(createErr):
		return protocol.ServerActions{}, failure.SoldOut.Errorf("%s", failure.Message(classified))
	default:
		return protocol.ServerActions{}, classified
	}
}

// mayBeHeldByDeletedServer reports whether a create may have been refused for something that is about to be free.
// A deleted server leaves the project at once, but gives up its name and its place in a network only later.
func mayBeHeldByDeletedServer(request protocol.CreateServerRequest, createErr error) bool {
	isAtLimit := hcloud.IsError(createErr, hcloud.ErrorCodeResourceLimitExceeded)
	return hcloud.IsError(createErr, hcloud.ErrorCodeUniquenessError) || (isAtLimit && request.Options.IsReplacement)
}

// resumeCreation is for a server whose create request has lost its response. It returns the actions from that response
// that still matter: those that run, and the creation if it has failed.
func (p project) resumeCreation(ctx context.Context, existing *hcloud.Server) (protocol.ServerActions, error) {
	if err := p.checkOwner("server "+existing.Name, existing.Labels, false); err != nil {
		return protocol.ServerActions{}, err
	}
	actions, err := p.recentActions(ctx, existing.Name, existing.ID)
	if err != nil {
		return protocol.ServerActions{}, err
	}

	found := protocol.ServerActions{ID: existing.ID, AlreadyExisted: true}
	for _, action := range actions {
		isFailedCreate := action.Command == "create_server" && action.Status == hcloud.ActionStatusError
		if action.Status == hcloud.ActionStatusRunning || isFailedCreate {
			found.ActionIDs = append(found.ActionIDs, action.ID)
		}
	}
	return found, nil
}

func serverCreateOptions(request protocol.CreateServerRequest, userData string) hcloud.ServerCreateOpts {
	planned := request.Options
	options := hcloud.ServerCreateOpts{
		Name:       request.Name,
		ServerType: &hcloud.ServerType{Name: request.Type},
		Image:      imageByNameOrID(planned.Image),
		SSHKeys:    []*hcloud.SSHKey{{ID: planned.SSHKey.ID}},
		Labels:     request.Owner.Labels(nil, nil, request.Labels),
		UserData:   userData,
	}
	if request.Hetzner.Location != "" {
		options.Location = &hcloud.Location{Name: request.Hetzner.Location}
	}
	if request.Hetzner.PrivateOnly {
		options.PublicNet = &hcloud.ServerCreatePublicNet{EnableIPv4: false, EnableIPv6: false}
	}
	// The firewall is part of the request, so that the server gets it as early as Hetzner can manage.
	if planned.Firewall.ID != 0 {
		options.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: planned.Firewall.ID}}}
	}
	if planned.PlacementGroup.ID != 0 {
		options.PlacementGroup = &hcloud.PlacementGroup{ID: planned.PlacementGroup.ID}
	}

	// A server that is attached later stays off until then, so that it boots with its network.
	if planned.AttachNetworkLater {
		options.StartAfterCreate = new(false)
	} else if request.NetworkID != 0 {
		options.Networks = []*hcloud.Network{{ID: request.NetworkID}}
	}
	return options
}

func imageByNameOrID(nameOrID string) *hcloud.Image {
	id, err := strconv.ParseInt(nameOrID, 10, 64)
	if err != nil {
		return &hcloud.Image{Name: nameOrID}
	}
	return &hcloud.Image{ID: id}
}

// userData is built here and not in the workflow, since it contains the private half of the temporary host key.
func (a *activities) userData(ctx context.Context, request protocol.CreateServerRequest) (string, error) {
	hostKey, err := a.key.Open(request.BootKey.Private)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	want, err := a.blobs.Desired(ctx, request.Owner.Cluster, request.Desired)
	if err != nil {
		return "", err
	}

	userData, err := cloudinit.UserData(cloudinit.Settings{
		User:            request.User,
		Port:            request.Port,
		LoginKey:        request.Options.PublicKey,
		HasSudoPassword: request.HasSudoPassword,
		HostPrivateKey:  string(hostKey),
		HostPublicKey:   string(request.BootKey.Public),
		ExtraUserData:   want.Hetzner.UserData[request.Hetzner.UserData],
	})
	return userData, failure.Permanent.Wrap(err)
}
