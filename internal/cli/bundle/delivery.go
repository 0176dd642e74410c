package bundle

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
)

// ReadManifests adds the manifests and the releases to a closed bundle. Its error is a *document.Problems.
func (b *Bundle) ReadManifests() error {
	wanted := b.Kubernetes.Delivery
	if wanted.IsEmpty() {
		return nil
	}
	var problems document.Problems
	read := func(secret spec.Secret) string {
		if secret.Kind == "" {
			return ""
		}
		value, err := b.reader.Read(secret)
		if err != nil {
			problems.Add(secret.At, "%v", err)
		}
		return value
	}
	content := manifests.Content{Objects: wanted.Objects}
	for i, release := range wanted.Releases {
		release.Auth.Password, release.Secrets = read(wanted.Secrets[i].Password), slices.Clone(release.Secrets)
		for j, secret := range wanted.Secrets[i].Values {
			release.Secrets[j].Value = read(secret)
		}
		content.Releases = append(content.Releases, release)
	}
	packed, err := content.Pack()
	if err != nil {
		problems.Add(wanted.At, "%v", err)
	} else if len(packed) > manifests.MaxPackedBytes {
		problems.Add(wanted.At, "the manifests and local charts are over the limit of 4 MiB compressed; serve large charts from a repository")
	}
	// The digest is what tells one command's secrets from another's.
	b.delivery, b.SecretValues[manifests.SecretName] = packed, string(digest.Of(packed))
	return problems.Err()
}

// storeDelivery seals the manifests and releases as a whole, since any of them may hold a secret.
func (b *Bundle) storeDelivery(ctx context.Context, blobs *blob.Store, recipient seal.Recipient) (digest.Digest, error) {
	if b.delivery == nil {
		return "", nil
	}
	sealed, err := recipient.Seal(b.delivery)
	if err != nil {
		return "", err
	}
	return blobs.Put(ctx, b.Cluster, []byte(sealed))
}
