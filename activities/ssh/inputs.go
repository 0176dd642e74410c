package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *activities) task(ctx context.Context, ref protocol.TaskRef) (*desired.Task, error) {
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Origin.Desired)
	if err != nil {
		return nil, err
	}
	return &p.Tasks[ref.Origin.Task], nil
}

// resolved is a task's parameters with every value filled in, and those values that are secret.
type resolved struct {
	filled  []desired.Param
	secrets []string
	// sources has the blob that each secret parameter came from, in the order of secrets.
	sources []digest.Digest
}

func (a *activities) params(ctx context.Context, ref protocol.TaskRef, task *desired.Task) (resolved, error) {
	r := resolved{filled: slices.Clone(task.Params)}
	for i, param := range task.Params {
		if param.Secret == "" && param.Output == nil {
			continue
		}
		value, source, err := a.value(ctx, ref, param)
		if err == nil && strings.ContainsRune(value, 0) {
			err = failure.Permanent.Errorf("parameter %s holds a NUL character, which a variable cannot; encode it, for example as base64", param.Name)
		}
		if err != nil {
			return r, err
		}
		r.filled[i].Value = value
		if source != "" {
			r.secrets = append(r.secrets, value)
			r.sources = append(r.sources, source)
		}
	}
	return r, nil
}

// value also returns the blob that it came from, if it is a secret.
func (a *activities) value(ctx context.Context, ref protocol.TaskRef, param desired.Param) (value string, source digest.Digest, err error) {
	if param.Output != nil {
		return a.output(ctx, ref, *param.Output)
	}
	credentials, err := a.blobs.Credentials(ctx, ref.Cluster, ref.Origin.Credentials)
	if err != nil {
		return "", "", err
	}
	sealed, stored := credentials.Secrets[param.Secret]
	if !stored {
		return "", "", failure.Permanent.Errorf("the secret %s was not stored with this task; put the task back in the spec to run it", param.Secret)
	}
	value, err = a.open(sealed)
	return value, ref.Origin.Credentials, err
}

func (a *activities) open(sealed seal.Sealed) (string, error) {
	value, err := a.keys.Key.Open(sealed)
	return string(value), failure.Permanent.Wrap(err)
}

// output reads from the producer's ledger. Taking a task away, or probing an adopted one, must not fail for want of one, so then it is empty.
func (a *activities) output(ctx context.Context, ref protocol.TaskRef, wanted desired.OutputRef) (value string, source digest.Digest, err error) {
	producer := cmp.Or(wanted.Server, ref.Server)
	state, err := entity.Server(ctx, a.client, ref.Cluster, producer, protocol.StatusFilter{EventsAfter: math.MaxInt32})
	if err != nil {
		return "", "", err
	}
	entry := state.Entry(wanted.Task)
	stored := entry.Outputs
	outputs, err := a.blobs.Outputs(ctx, ref.Cluster, stored)
	if sealed, found := outputs.Secrets[wanted.Name]; found {
		value, err = a.open(sealed)
		return text.FileValue(value), stored, err
	}
	if plain, found := outputs.Values[wanted.Name]; found || err != nil || ref.Op.Uninstalls() || ref.Op == op.Probe {
		return text.FileValue(string(plain)), "", err
	}
	written := slices.Concat(slices.Sorted(maps.Keys(outputs.Values)), slices.Sorted(maps.Keys(outputs.Secrets)))
	_, misspelt := text.Nearest(wanted.Name, written)
	if !misspelt && entry.IsAdopted() {
		return "", "", a.explainLostOutput(ctx, ref.Cluster, producer, entry, wanted.Name)
	}
	return "", "", failure.Permanent.Errorf("%s on %s has written no $SLIPWAY_OUTPUTS/%s%s", wanted.Task, producer, wanted.Name, text.Suggest(wanted.Name, written))
}

// ownSecrets returns the secret outputs of the task's earlier attempts, which this one may print again.
func (a *activities) ownSecrets(ctx context.Context, e *execution) ([]string, error) {
	outputs, err := a.blobs.Outputs(ctx, e.Cluster, e.Outputs)
	if err != nil {
		return nil, err
	}
	return a.openAll(slices.Collect(maps.Values(outputs.Secrets)))
}

func (a *activities) openAll(sealed []seal.Sealed) (values []string, err error) {
	for _, one := range sealed {
		value, err := a.open(one)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func (a *activities) resolveInputs(ctx context.Context, query protocol.InputQuery) (inputs protocol.Inputs, err error) {
	task, err := a.task(ctx, query.TaskRef)
	if err != nil {
		return inputs, err
	}
	encoded, recovered := strings.CutPrefix(string(query.Installed), recoveredPrefix)
	if recovered {
		installed, _ := parseFingerprint(encoded) // The recovery has checked it.
		return a.compareRecovered(ctx, query, *task, installed)
	}
	params, err := a.params(ctx, query.TaskRef, task)
	if err != nil {
		return inputs, err
	}
	key, err := a.open(query.HashKey)
	if err != nil {
		return inputs, err
	}
	inputs.SecretRefs = params.receipts(key)
	if !query.Op.IsInstallOrUpdate() {
		return inputs, nil
	}
	// Ledgers hold these hashes, so a change to what goes in would make tasks look changed.
	hash := hmac.New(sha256.New, []byte(key))
	for _, param := range params.filled {
		fmt.Fprintf(hash, "param %q\n", param.Value)
	}
	err = a.describeOtherInputs(ctx, query.TaskRef, task, hash)
	inputs.Hash = digest.Of(hash.Sum(nil))
	return inputs, err
}

// receipts names each secret by a keyed hash, from which it cannot be guessed.
func (r resolved) receipts(key string) []ledger.SecretRef {
	var receipts []ledger.SecretRef
	for i, source := range r.sources {
		hash := hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(hash, "secret %q\n", r.secrets[i])
		receipts = append(receipts, ledger.SecretRef{ID: hex.EncodeToString(hash.Sum(nil)[:8]), Blob: source})
	}
	return receipts
}

func (a *activities) compareSecrets(ctx context.Context, refs [2]protocol.BlobRef) (bool, error) {
	values := map[string]string{}
	for _, ref := range refs {
		credentials, err := a.blobs.Credentials(ctx, ref.Cluster, ref.Digest)
		if err != nil {
			return false, err
		}
		for name, sealed := range credentials.Secrets {
			value, err := a.open(sealed)
			if other, inBoth := values[name]; err != nil || inBoth && other != value {
				return false, err
			}
			values[name] = value
		}
	}
	return true, nil
}
