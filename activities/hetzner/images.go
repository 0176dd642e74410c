package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

type image struct {
	inventory.Image
	metadataOnly
	api project
	raw *hcloud.Image
}

// imageFor never creates an image. Only snapshotServer does.
func (p project) imageFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, _, err := p.Image.GetByID(ctx, step.ID)
	if err != nil || raw == nil {
		return nil, err
	}
	return image{Image: hetznerapi.ImageOf(raw), api: p, raw: raw}, nil
}

// setMetadata ignores the name, since a snapshot has none.
func (i image) setMetadata(ctx context.Context, _ string, labels map[string]string) error {
	_, _, err := i.api.Image.Update(ctx, i.raw, hcloud.ImageUpdateOpts{Labels: labels})
	return err
}

func (i image) delete(ctx context.Context, _ changeset.Step) error {
	_, err := i.api.Image.Delete(ctx, i.raw)
	return err
}

// snapshotServer returns the ID of the image. A snapshot has no unique name that would make a repeated request fail,
// so the activity first looks for an image with this run's label.
func (a *activities) snapshotServer(ctx context.Context, request protocol.SnapshotServerRequest) (int64, error) {
	builder, err := a.openServer(ctx, request.HetznerServerRef)
	if err != nil {
		return 0, err
	}

	ofThisRun := builder.api.ListOwned()
	ofThisRun.LabelSelector += "," + ownership.LabelBuild + "=" + request.Nonce
	options := hcloud.ImageListOpts{ListOpts: ofThisRun, Type: []hcloud.ImageType{hcloud.ImageTypeSnapshot}}
	existing, err := builder.api.Image.AllWithOpts(ctx, options)
	if err != nil {
		return 0, hetznerapi.Classify("looking for the snapshot", err)
	}
	if len(existing) == 0 {
		return builder.createSnapshot(ctx, request)
	}

	snapshot := existing[0]
	switch snapshot.Status {
	case hcloud.ImageStatusAvailable:
		return snapshot.ID, nil
	case hcloud.ImageStatusCreating:
		return 0, failure.NotReady.Errorf("snapshot %d is being created", snapshot.ID)
	default:
		return 0, failure.Permanent.Errorf("snapshot %d is %s; build the image again", snapshot.ID, snapshot.Status)
	}
}

func (s server) createSnapshot(ctx context.Context, request protocol.SnapshotServerRequest) (int64, error) {
	labels := changeset.ImageLabels(request.Image, request.Nonce, request.BakedTasks)
	result, _, err := s.api.Server.CreateImage(ctx, s.raw, &hcloud.ServerCreateImageOpts{
		Type:        hcloud.ImageTypeSnapshot,
		Description: new(desired.HetznerName(s.api.Owner.Cluster, request.Image)),
		Labels:      s.api.newLabels(labels),
	})
	if err != nil {
		return 0, hetznerapi.Classify("creating the snapshot", err)
	}
	return result.Image.ID, s.api.AwaitActions(ctx, result.Action)
}
