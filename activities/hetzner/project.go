package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// project is an API client with the checks that all kinds of resources share.
type project struct {
	hetznerapi.Client
}

// newLabels returns the labels of a new resource: the given ones, and the owner's.
func (p project) newLabels(labels map[string]string) map[string]string {
	return p.Owner.Labels(nil, nil, labels)
}

// awaitAction takes the action and the error of a request. It returns the error, or else waits for the action.
func (p project) awaitAction(ctx context.Context, action *hcloud.Action, requestErr error) error {
	if requestErr != nil {
		return requestErr
	}
	return p.AwaitActions(ctx, action)
}

// checkOwner fails unless the cluster may write to a resource with these labels.
func (p project) checkOwner(title string, labels map[string]string, allowAdoption bool) error {
	if allowAdoption {
		return failure.Permanent.Wrap(p.Owner.CheckAdoptable(title, labels))
	}
	return failure.Permanent.Wrap(p.Owner.Check(title, labels))
}

// checkUnused fails if any of the servers that a step's resource lists as users exists. Hetzner goes on listing a
// deleted server, usually for a moment and sometimes for good.
func (p project) checkUnused(ctx context.Context, step changeset.Step, serverIDs ...int64) error {
	for _, id := range serverIDs {
		server, _, err := p.Server.GetByID(ctx, id)
		if err != nil {
			return err
		}
		if server != nil {
			return failure.Permanent.Errorf("%s is still used by server %s (ID %d); detach that server, and run this again",
				titleOf(step), server.Name, id)
		}
	}
	return nil
}

// heldError is for a volume or a floating IP that another server has. Hetzner frees it soon if that has been deleted.
func (p project) heldError(ctx context.Context, step changeset.Step, serverID int64) error {
	if err := p.checkUnused(ctx, step, serverID); err != nil {
		return err
	}
	return failure.Transient.Errorf("%s is still held by server %d, which has been deleted", titleOf(step), serverID)
}

// checkDetachable is for a volume or a floating IP that must be taken off a server before it is deleted. It fails if
// the server is not the cluster's, or if the delete would then be refused and leave the resource detached.
func (p project) checkDetachable(ctx context.Context, step changeset.Step, isProtected bool, serverID int64) error {
	if isProtected {
		return failure.Permanent.Errorf("%s has been protected since the plan was made; "+
			"lift its protection at Hetzner, and run this again", titleOf(step))
	}

	server, _, err := p.Server.GetByID(ctx, serverID)
	if err != nil {
		return err
	}
	if server != nil && p.Owner.Owns(server.Labels) {
		return nil
	}
	return p.heldError(ctx, step, serverID)
}

// titleOf returns how messages name a step's resource, such as "volume shop-db-data".
func titleOf(step changeset.Step) string { return string(step.Kind) + " " + step.Name }

// deletedError is for a resource that has been deleted between the plan and the activity.
func deletedError(title string) error {
	return failure.Permanent.Errorf("%s has just been deleted; apply again to make a new one", title)
}
