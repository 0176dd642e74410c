package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

type volume struct {
	inventory.Volume
	api project
	raw *hcloud.Volume
}

func (p project) volumeFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, err := getOrCreate(ctx, step, p.Volume.GetByID, p.Volume.GetByName, p.createVolume)
	if err != nil || raw == nil {
		return nil, err
	}
	return volume{Volume: hetznerapi.VolumeOf(raw), api: p, raw: raw}, nil
}

// createVolume has Hetzner format and attach the new volume. Nothing else in Slipway ever formats a volume.
func (p project) createVolume(ctx context.Context, step changeset.Step) (*hcloud.Volume, error) {
	options := hcloud.VolumeCreateOpts{
		Name:      step.Name,
		Size:      step.Volume.Size,
		Server:    &hcloud.Server{ID: step.ServerID},
		Labels:    p.newLabels(step.Labels),
		Automount: new(false),
	}
	if step.Volume.Format != "" {
		options.Format = &step.Volume.Format
	}
	result, _, err := p.Volume.Create(ctx, options)
	if err != nil {
		return nil, err
	}

	// The response shows the volume as it is before the actions, which attach it.
	result.Volume.Server = options.Server
	return result.Volume, p.AwaitActions(ctx, append(result.NextActions, result.Action)...)
}

func (v volume) address() string { return v.Device }

func (v volume) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := v.api.Volume.Update(ctx, v.raw, hcloud.VolumeUpdateOpts{Name: name, Labels: labels})
	return err
}

func (v volume) setProtection(ctx context.Context, protect bool) error {
	action, _, err := v.api.Volume.ChangeProtection(ctx, v.raw, hcloud.VolumeChangeProtectionOpts{Delete: &protect})
	return v.api.awaitAction(ctx, action, err)
}

// reconcile attaches the volume, and grows it if it is too small.
func (v volume) reconcile(ctx context.Context, step changeset.Step) error {
	if err := v.ensureAttached(ctx, step); err != nil {
		return err
	}
	if v.Size >= step.Volume.Size {
		return nil
	}
	action, _, err := v.api.Volume.Resize(ctx, v.raw, step.Volume.Size)
	return v.api.awaitAction(ctx, action, err)
}

// ensureAttached never takes the volume away from another server, which may have it mounted.
func (v volume) ensureAttached(ctx context.Context, step changeset.Step) error {
	if v.Server == step.ServerID {
		return nil
	}
	if v.Server != 0 {
		return v.api.heldError(ctx, step, v.Server)
	}

	options := hcloud.VolumeAttachOpts{Server: &hcloud.Server{ID: step.ServerID}, Automount: new(false)}
	action, _, err := v.api.Volume.AttachWithOpts(ctx, v.raw, options)
	return hetznerapi.ClassifyRepeatable(titleOf(step), v.api.awaitAction(ctx, action, err))
}

func (v volume) delete(ctx context.Context, step changeset.Step) error {
	if v.Server != 0 {
		if err := v.api.checkDetachable(ctx, step, v.Protected, v.Server); err != nil {
			return err
		}
		action, _, err := v.api.Volume.Detach(ctx, v.raw)
		if err := v.api.awaitAction(ctx, action, hetznerapi.IgnoreNotFound(err)); err != nil {
			return hetznerapi.ClassifyRepeatable(titleOf(step), err)
		}
	}
	_, err := v.api.Volume.Delete(ctx, v.raw)
	return hetznerapi.ClassifyRepeatable(titleOf(step), hetznerapi.IgnoreNotFound(err))
}
