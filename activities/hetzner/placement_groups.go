package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

type placementGroup struct {
	inventory.PlacementGroup
	metadataOnly
	api project
	raw *hcloud.PlacementGroup
}

func (p project) placementGroupFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, err := getOrCreate(ctx, step, p.PlacementGroup.GetByID, p.PlacementGroup.GetByName, p.createPlacementGroup)
	if err != nil || raw == nil {
		return nil, err
	}
	return placementGroup{PlacementGroup: hetznerapi.PlacementGroupOf(raw), api: p, raw: raw}, nil
}

func (p project) createPlacementGroup(ctx context.Context, step changeset.Step) (*hcloud.PlacementGroup, error) {
	result, _, err := p.PlacementGroup.Create(ctx, hcloud.PlacementGroupCreateOpts{
		Name:   step.Name,
		Labels: p.newLabels(step.Labels),
		Type:   hcloud.PlacementGroupTypeSpread,
	})
	if err != nil {
		return nil, err
	}
	return result.PlacementGroup, p.AwaitActions(ctx, result.Action)
}

func (g placementGroup) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := g.api.PlacementGroup.Update(ctx, g.raw, hcloud.PlacementGroupUpdateOpts{Name: name, Labels: labels})
	return err
}

func (g placementGroup) delete(ctx context.Context, step changeset.Step) error {
	if err := g.api.checkUnused(ctx, step, g.Servers...); err != nil {
		return err
	}
	_, err := g.api.PlacementGroup.Delete(ctx, g.raw)
	return err
}
