package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// volume has Hetzner format a volume as it creates it. Nothing else ever formats one.
func (p project) volume(ctx context.Context, step changeset.Step) (*handle, error) {
	found, err := fetch(ctx, step, p.Volume.GetByID, p.Volume.GetByName, func() (*hcloud.Volume, error) {
		server := &hcloud.Server{ID: step.ServerID}
		options := hcloud.VolumeCreateOpts{Name: step.Name, Size: step.Volume.Size, Server: server, Labels: p.Owner.Labels(nil, nil, step.Labels), Automount: new(false)}
		if step.Volume.Format != "" {
			options.Format = &step.Volume.Format
		}
		made, _, err := p.Volume.Create(ctx, options)
		if err != nil {
			return nil, err
		}
		made.Volume.Server = server
		return made.Volume, p.AwaitActions(ctx, append(made.NextActions, made.Action)...)
	})
	if found == nil || err != nil {
		return nil, err
	}
	actual := hetznerapi.VolumeOf(found)
	return &handle{
		Resource: actual.Resource, address: actual.Device,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.Volume.Update(ctx, found, hcloud.VolumeUpdateOpts{Name: name, Labels: labels}))
		},
		protect: func(on bool) (*hcloud.Action, *hcloud.Response, error) {
			return p.Volume.ChangeProtection(ctx, found, hcloud.VolumeChangeProtectionOpts{Delete: &on})
		},
		act: func() error { return p.attach(ctx, found, actual, step) },
		remove: func() error {
			if actual.Server != 0 {
				if err := p.ownsHolder(ctx, step, actual.Protected, actual.Server); err != nil {
					return err
				}
				if err := p.finish(ctx)(p.Volume.Detach(ctx, found)); err != nil {
					return err
				}
			}
			return errorOf(p.Volume.Delete(ctx, found))
		},
	}, nil
}

func (p project) attach(ctx context.Context, volume *hcloud.Volume, actual inventory.Volume, step changeset.Step) (err error) {
	switch actual.Server {
	case step.ServerID:
	case 0:
		err = p.finish(ctx)(p.Volume.AttachWithOpts(ctx, volume, hcloud.VolumeAttachOpts{Server: &hcloud.Server{ID: step.ServerID}, Automount: new(false)}))
	default:
		err = p.vacant(ctx, step, []int64{actual.Server})
	}
	if err == nil && actual.Size < step.Volume.Size {
		err = p.finish(ctx)(p.Volume.Resize(ctx, volume, step.Volume.Size))
	}
	return err
}

// ownsHolder refuses to pull something from under a server that is not the cluster's, or that is protected where it is.
func (p project) ownsHolder(ctx context.Context, step changeset.Step, protected bool, holder int64) error {
	if protected {
		return failure.Permanent.Errorf("%s %s has just been protected; lift that, and run this again", step.Kind, step.Name)
	}
	server, _, err := p.Server.GetByID(ctx, holder)
	if err != nil || server != nil && p.Owner.Owns(server.Labels) {
		return err
	}
	return p.vacant(ctx, step, []int64{holder})
}
