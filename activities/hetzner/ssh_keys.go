package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

type sshKey struct {
	inventory.SSHKey
	metadataOnly
	api project
	raw *hcloud.SSHKey
}

// sshKeyFor looks for the key's fingerprint and not its name, since another cluster may upload the same key at any
// time, and a project holds each key only once.
func (p project) sshKeyFor(ctx context.Context, step changeset.Step) (resource, error) {
	getByFingerprint := func(ctx context.Context, _ string) (*hcloud.SSHKey, *hcloud.Response, error) {
		return p.SSHKey.GetByFingerprint(ctx, hostkey.Key(step.PublicKey).LegacyFingerprint())
	}
	raw, err := getOrCreate(ctx, step, p.SSHKey.GetByID, getByFingerprint, p.createSSHKey)
	if err != nil || raw == nil {
		return nil, err
	}
	return sshKey{SSHKey: hetznerapi.SSHKeyOf(raw), api: p, raw: raw}, nil
}

func (p project) createSSHKey(ctx context.Context, step changeset.Step) (*hcloud.SSHKey, error) {
	options := hcloud.SSHKeyCreateOpts{Name: step.Name, PublicKey: step.PublicKey, Labels: p.newLabels(nil)}
	created, _, err := p.SSHKey.Create(ctx, options)
	return created, err
}

func (k sshKey) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := k.api.SSHKey.Update(ctx, k.raw, hcloud.SSHKeyUpdateOpts{Name: name, Labels: labels})
	return err
}

func (k sshKey) delete(ctx context.Context, _ changeset.Step) error {
	_, err := k.api.SSHKey.Delete(ctx, k.raw)
	return err
}
