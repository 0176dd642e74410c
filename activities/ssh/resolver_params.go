package ssh

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/outputs"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// paramValue is the value of a parameter that is a secret, or another task's output.
type paramValue struct {
	text string
	// secretBlob names the blob that holds the value sealed. It is empty for a value that is not secret.
	secretBlob digest.Digest
}

// params fills in the values of a task's parameters.
func (r *resolver) params(ctx context.Context, ref protocol.TaskRef, task *desired.Task) (inputs.Params, error) {
	params := inputs.Params{List: slices.Clone(task.Params)}
	for i, param := range task.Params {
		var value paramValue
		var err error
		switch {
		case param.Output != nil:
			value, err = r.output(ctx, ref, *param.Output)
		case param.Secret != "":
			value, err = r.secret(ctx, ref, param.Secret)
		default:
			continue
		}
		if err != nil {
			return params, err
		}
		if strings.ContainsRune(value.text, 0) {
			return params, failure.Permanent.Errorf(
				"parameter %s holds a NUL character, which a variable cannot; encode it, for example as base64", param.Name)
		}

		params.List[i].Value = value.text
		if value.secretBlob != "" {
			params.Secrets = append(params.Secrets, inputs.Secret{Value: value.text, Blob: value.secretBlob})
		}
	}
	return params, nil
}

func (r *resolver) secret(ctx context.Context, ref protocol.TaskRef, name string) (paramValue, error) {
	credentials, err := r.store.blobs.Credentials(ctx, ref.Cluster, ref.Origin.Credentials)
	if err != nil {
		return paramValue{}, err
	}
	sealed, isStored := credentials.Secrets[name]
	if !isStored {
		return paramValue{}, failure.Permanent.Errorf(
			"the secret %s was not stored with this task; put the task back in the spec to run it", name)
	}
	value, err := r.store.open(sealed)
	return paramValue{text: value, secretBlob: ref.Origin.Credentials}, err
}

// output reads an output from its producer's ledger.
func (r *resolver) output(ctx context.Context, ref protocol.TaskRef, wanted desired.OutputRef) (paramValue, error) {
	wanted.Server = cmp.Or(wanted.Server, ref.Server)
	record, err := r.store.ledger(ctx, ref.Cluster, wanted.Server)
	if err != nil {
		return paramValue{}, err
	}
	producer := record.Entry(wanted.Task)
	stored, err := r.store.blobs.Outputs(ctx, ref.Cluster, producer.Outputs)
	if err != nil {
		return paramValue{}, err
	}

	if sealed, isSecret := stored.Secrets[wanted.Name]; isSecret {
		value, err := r.store.open(sealed)
		return paramValue{text: text.FileValue(value), secretBlob: producer.Outputs}, err
	}
	if value, isPlain := stored.Values[wanted.Name]; isPlain {
		return paramValue{text: text.FileValue(string(value))}, nil
	}

	// Removing a task, or probing one that was adopted, must not fail because an output is missing.
	if ref.Op.Uninstalls() || ref.Op == op.Probe {
		return paramValue{}, nil
	}
	return paramValue{}, r.missingOutputError(ctx, ref.Cluster, wanted, producer, stored)
}

func (r *resolver) missingOutputError(
	ctx context.Context, cluster string, wanted desired.OutputRef, producer ledger.Entry, stored protocol.Outputs,
) error {
	written := slices.Sorted(maps.Keys(stored.Values))
	written = append(written, slices.Sorted(maps.Keys(stored.Secrets))...)
	missing := outputs.Missing{Name: wanted.Name, Producer: producer, Written: written}

	if missing.IsLost() && producer.Origin.Desired != "" {
		task, err := r.store.task(ctx, cluster, producer.Origin)
		if err != nil {
			return err
		}
		missing.HasUpdateScript = task.HasScript(op.Update)
	}
	return failure.Permanent.Errorf("%s", missing.Explain(wanted.Server))
}
