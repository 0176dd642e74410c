package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
)

// sshKey goes by fingerprint and not by name, since another cluster may upload the same key at any time.
func (p project) sshKey(ctx context.Context, step changeset.Step) (*handle, error) {
	byFingerprint := func(ctx context.Context, _ string) (*hcloud.SSHKey, *hcloud.Response, error) {
		return p.SSHKey.GetByFingerprint(ctx, hostkey.Key(step.PublicKey).LegacyFingerprint())
	}
	found, err := fetch(ctx, step, p.SSHKey.GetByID, byFingerprint, func() (*hcloud.SSHKey, error) {
		made, _, err := p.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: step.Name, PublicKey: step.PublicKey, Labels: p.Owner.Labels(nil, nil, nil)})
		return made, err
	})
	if found == nil || err != nil {
		return nil, err
	}
	return &handle{
		Resource: hetznerapi.SSHKeyOf(found).Resource,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.SSHKey.Update(ctx, found, hcloud.SSHKeyUpdateOpts{Name: name, Labels: labels}))
		},
		remove: func() error { return errorOf(p.SSHKey.Delete(ctx, found)) },
	}, nil
}
