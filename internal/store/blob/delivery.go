package blob

import (
	"context"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Manifests opens the manifests and releases that stored credentials name. That there are none is an error, since it would prune them all.
func (s *Store) Manifests(ctx context.Context, cluster string, credentials digest.Digest, key seal.Key) (content manifests.Content, err error) {
	stored, err := s.Credentials(ctx, cluster, credentials)
	if err != nil {
		return content, err
	}
	if stored.Manifests == "" {
		return content, failure.Permanent.Errorf("the plan's manifests and charts have not been stored; run slipway apply, or slipway export run-input, again")
	}
	sealed, err := s.Get(ctx, cluster, stored.Manifests)
	if err != nil {
		return content, err
	}
	packed, err := key.Open(seal.Sealed(sealed))
	if err == nil {
		content, err = manifests.Unpack(packed)
	}
	return content, failure.Permanent.Wrap(err)
}
