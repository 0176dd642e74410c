package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
)

func (p project) placementGroup(ctx context.Context, step changeset.Step) (*handle, error) {
	found, err := fetch(ctx, step, p.PlacementGroup.GetByID, p.PlacementGroup.GetByName, func() (*hcloud.PlacementGroup, error) {
		options := hcloud.PlacementGroupCreateOpts{Name: step.Name, Labels: p.Owner.Labels(nil, nil, step.Labels), Type: hcloud.PlacementGroupTypeSpread}
		made, _, err := p.PlacementGroup.Create(ctx, options)
		if err != nil {
			return nil, err
		}
		return made.PlacementGroup, p.AwaitActions(ctx, made.Action)
	})
	if found == nil || err != nil {
		return nil, err
	}
	return &handle{
		Resource: hetznerapi.PlacementGroupOf(found).Resource,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.PlacementGroup.Update(ctx, found, hcloud.PlacementGroupUpdateOpts{Name: name, Labels: labels}))
		},
		remove: func() error {
			if err := p.vacant(ctx, step, found.Servers); err != nil {
				return err
			}
			return errorOf(p.PlacementGroup.Delete(ctx, found))
		},
	}, nil
}
