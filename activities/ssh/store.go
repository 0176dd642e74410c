package ssh

import (
	"context"
	"math"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// store reads what Temporal holds about a cluster, and opens its sealed values.
type store struct {
	client client.Client
	blobs  *blob.Store
	key    seal.Key
}

// task returns a task as the desired state that it comes from has it.
func (s store) task(ctx context.Context, cluster string, origin ledger.Origin) (*desired.Task, error) {
	want, err := s.blobs.Desired(ctx, cluster, origin.Desired)
	if err != nil {
		return nil, err
	}
	return &want.Tasks[origin.Task], nil
}

// ledger returns a server's ledger without its events.
func (s store) ledger(ctx context.Context, cluster, server string) (*ledger.Ledger, error) {
	state, err := entity.Server(ctx, s.client, cluster, server, protocol.StatusFilter{EventsAfter: math.MaxInt32})
	return &state.Ledger, err
}

func (s store) open(sealed seal.Sealed) (string, error) {
	value, err := s.key.Open(sealed)
	return string(value), failure.Permanent.Wrap(err)
}

// secretsIn returns the secrets in a blob of outputs or of credentials. Both have them under the same JSON key.
func (s store) secretsIn(outputs protocol.Outputs) ([]string, error) {
	var secrets []string
	for _, sealed := range outputs.Secrets {
		secret, err := s.open(sealed)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

// serverMasks hides every secret that a server has been given or has produced, including those that have been rotated
// since. A script can print anything that is on its host.
func (s store) serverMasks(ctx context.Context, cluster, server string) (mask.Masks, error) {
	record, err := s.ledger(ctx, cluster, server)
	if err != nil {
		return nil, err
	}

	var all []string
	for _, stored := range record.SecretBlobs() {
		outputs, err := s.blobs.Outputs(ctx, cluster, stored)
		// The blob of a former secret may have expired before any ledger pointed at it.
		if failure.KindOf(err) == failure.Permanent && !isInUse(record, stored) {
			continue
		}
		if err != nil {
			return nil, err
		}
		secrets, err := s.secretsIn(outputs)
		if err != nil {
			return nil, err
		}
		all = append(all, secrets...)
	}

	slices.Sort(all)
	return mask.Masks{}.Add(slices.Compact(all)...), nil
}

// isInUse reports whether a blob has the present credentials or outputs of any task.
func isInUse(record *ledger.Ledger, stored digest.Digest) bool {
	return slices.ContainsFunc(record.Entries, func(entry ledger.Entry) bool {
		return entry.Origin.Credentials == stored || entry.Outputs == stored
	})
}

// compareSecrets reports whether two sets of credentials agree on every secret that both of them have.
func (s store) compareSecrets(ctx context.Context, refs [2]protocol.BlobRef) (bool, error) {
	valueByName := map[string]string{}
	for _, ref := range refs {
		credentials, err := s.blobs.Credentials(ctx, ref.Cluster, ref.Digest)
		if err != nil {
			return false, err
		}
		for name, sealed := range credentials.Secrets {
			value, err := s.open(sealed)
			if err != nil {
				return false, err
			}
			other, isInBoth := valueByName[name]
			if isInBoth && other != value {
				return false, nil
			}
			valueByName[name] = value
		}
	}
	return true, nil
}

// resealFetched returns a task's fetched files, sealed for the command that has asked for them.
func (s store) resealFetched(ctx context.Context, request protocol.FetchRequest) (map[string]seal.Sealed, error) {
	outputs, err := s.blobs.Outputs(ctx, request.Cluster, request.Outputs)
	if err != nil {
		return nil, err
	}

	for name, sealed := range outputs.Fetched {
		content, err := s.open(sealed)
		if err != nil {
			return nil, err
		}
		outputs.Fetched[name], err = request.Reader.Seal([]byte(content))
		if err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
	}
	return outputs.Fetched, nil
}
