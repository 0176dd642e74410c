package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *activities) ensureSSHKeys(ctx context.Context, upload protocol.KeyUpload) ([]protocol.CloudKey, error) {
	api, err := a.open(upload.Account)
	if err != nil {
		return nil, err
	}
	for i, key := range upload.Keys {
		if upload.Keys[i].ID, err = api.ensureSSHKey(ctx, upload.Account, key); err != nil {
			return nil, hetznerapi.Classify("putting SSH key "+key.Public.Fingerprint()+" in the project", err)
		}
	}
	return upload.Keys, nil
}

// ensureSSHKey borrows a key that is in the project already, since a project holds each key once.
func (p project) ensureSSHKey(ctx context.Context, account protocol.Account, key protocol.CloudKey) (int64, error) {
	public, err := key.Public.Parse()
	if err != nil {
		return 0, protocol.Refused.Wrap(err)
	}
	fingerprint := ssh.FingerprintLegacyMD5(public)
	found, _, err := p.SSHKey.GetByFingerprint(ctx, fingerprint)
	if err == nil && found == nil {
		found, _, err = p.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{
			Name:      plan.CloudName(account.Owner.Cluster, "key-"+string(digest.Of([]byte(key.Public))[:8])),
			PublicKey: string(key.Public),
			Labels:    account.Owner.Labels(nil, nil, nil),
		})
	}
	// Another cluster may have uploaded the same key just now.
	if hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
		if raced, _, lookupErr := p.SSHKey.GetByFingerprint(ctx, fingerprint); raced != nil || lookupErr != nil {
			found, err = raced, lookupErr
		}
	}
	if err != nil {
		return 0, err
	}
	return found.ID, nil
}

// deleteSSHKeys leaves borrowed keys, which do not carry the cluster's labels.
func (a *activities) deleteSSHKeys(ctx context.Context, account protocol.Account) (none protocol.None, err error) {
	api, err := a.open(account)
	if err != nil {
		return none, err
	}
	keys, err := api.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: hcloud.ListOpts{PerPage: hetznerapi.PageSize, LabelSelector: account.Owner.Selector()}})
	if err != nil {
		return none, hetznerapi.Classify("listing SSH keys", err)
	}
	for _, key := range keys {
		if err := account.Owner.Check("SSH key "+key.Name, key.Labels); err != nil {
			return none, protocol.Refused.Wrap(err)
		}
		if _, err := api.SSHKey.Delete(ctx, key); err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
			return none, hetznerapi.Classify("deleting SSH key "+key.Name, err)
		}
	}
	return none, nil
}
