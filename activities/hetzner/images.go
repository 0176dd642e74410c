package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (p project) image(ctx context.Context, step changeset.Step) (*handle, error) {
	found, _, err := p.Image.GetByID(ctx, step.ID)
	if found == nil || err != nil {
		return nil, err
	}
	return &handle{
		Resource: hetznerapi.ImageOf(found).Resource,
		update: func(_ string, labels map[string]string) error {
			return lastOf(p.Image.Update(ctx, found, hcloud.ImageUpdateOpts{Labels: labels}))
		},
		remove: func() error { return errorOf(p.Image.Delete(ctx, found)) },
	}, nil
}

// snapshotServer looks for its own label first, since a snapshot has no name that a second order could clash with.
func (a *activities) snapshotServer(ctx context.Context, order protocol.SnapshotServerRequest) (int64, error) {
	api, server, err := a.openOwn(ctx, order.HetznerServerRef)
	if err != nil {
		return 0, err
	}
	own := api.ListOwned()
	own.LabelSelector += "," + ownership.LabelBuild + "=" + order.Nonce
	made, err := api.Image.AllWithOpts(ctx, hcloud.ImageListOpts{ListOpts: own, Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}})
	switch {
	case err != nil:
		return 0, hetznerapi.Classify("looking for the snapshot", err)
	case len(made) == 0:
		return api.snapshot(ctx, server, order)
	case made[0].Status == hcloud.ImageStatusCreating:
		return 0, failure.NotReady.Errorf("snapshot %d is being made", made[0].ID)
	case made[0].Status != hcloud.ImageStatusAvailable:
		return 0, failure.Permanent.Errorf("snapshot %d is %s; build the image again", made[0].ID, made[0].Status)
	}
	return made[0].ID, nil
}

func (p project) snapshot(ctx context.Context, server *hcloud.Server, order protocol.SnapshotServerRequest) (int64, error) {
	labels := map[string]string{ownership.LabelImage: order.Image, ownership.LabelBuild: order.Nonce}
	for _, baked := range order.BakedTasks {
		labels[ownership.LabelTaskPrefix+baked.Task] = string(baked.Content)
		if baked.Inputs != "" {
			labels[ownership.LabelInputsPrefix+baked.Task] = string(baked.Inputs)
		}
	}
	made, _, err := p.Server.CreateImage(ctx, server, &hcloud.ServerCreateImageOpts{
		Type: hcloud.ImageTypeSnapshot, Description: new(desired.HetznerName(p.Owner.Cluster, order.Image)), Labels: p.Owner.Labels(nil, nil, labels),
	})
	if err != nil {
		return 0, hetznerapi.Classify("making the snapshot", err)
	}
	return made.Image.ID, p.AwaitActions(ctx, made.Action)
}
