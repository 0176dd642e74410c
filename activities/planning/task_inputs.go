package planning

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const parallelInputComparisons = 8

// InputHasher hashes the secrets, uploads and outputs that a task would get.
type InputHasher func(context.Context, protocol.InputQuery) (protocol.Inputs, error)

// compareTaskInputs finds the secrets that have changed since the last apply, the facts that tasks read, the
// completed tasks whose inputs have changed, and the outputs that have been written.
func (r *inputReader) compareTaskInputs(ctx context.Context) (err error) {
	if r.request.Operation != cluster.Apply || !r.request.CompareInputs {
		return nil
	}

	r.input.ChangedSecrets, err = r.findChangedSecrets(ctx)
	if err != nil {
		return err
	}
	reads, err := r.blobs.FactsByTask(ctx, r.input.Desired)
	if err != nil {
		return err
	}
	r.input.Facts = changeset.Facts{Reads: reads, Servers: facts.HashServers(r.input.Desired)}

	// The nonce stands in for a run's, under which the hasher caches what it has read.
	nonce := uuid.NewString()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelInputComparisons)
	for i := range r.input.Desired.Servers {
		group.Go(func() (err error) {
			record := &r.input.Records[i]
			record.ChangedInputs, err = r.findTasksWithChangedInputs(ctx, i, nonce)
			if err != nil {
				return err
			}
			record.OutputNames, err = r.readOutputNames(ctx, i)
			return err
		})
	}
	return group.Wait()
}

// findChangedSecrets compares the decrypted values, since two encryptions of one value differ.
// A secret that is new has not changed.
func (r *inputReader) findChangedSecrets(ctx context.Context) ([]string, error) {
	applied, err := r.blobs.Credentials(ctx, r.request.Cluster, r.input.State.Credentials)
	if err != nil {
		return nil, err
	}
	wanted, err := r.blobs.Credentials(ctx, r.request.Cluster, r.request.Credentials)
	if err != nil {
		return nil, err
	}

	var changed []string
	for _, name := range slices.Sorted(maps.Keys(wanted.Secrets)) {
		if applied.Secrets[name] == "" {
			continue
		}
		before, err := r.key.Open(applied.Secrets[name])
		if err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
		after, err := r.key.Open(wanted.Secrets[name])
		if err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
		if !bytes.Equal(before, after) {
			changed = append(changed, name)
		}
	}
	return changed, nil
}

func (r *inputReader) findTasksWithChangedInputs(ctx context.Context, serverIndex int, nonce string) ([]string, error) {
	var changed []string
	for _, taskIndex := range r.input.Desired.Servers[serverIndex].Tasks {
		installed := r.input.InstalledInputs(serverIndex, taskIndex)
		if installed == "" {
			continue
		}

		task := r.taskRef(serverIndex, taskIndex, nonce)
		query := protocol.InputQuery{TaskRef: task, HashKey: r.input.State.HashKey, Installed: installed}
		inputs, err := r.hashInputs(ctx, query)
		if failure.KindOf(err) == failure.Permanent {
			continue // An output is missing. Package changeset finds out whether the run will produce it.
		}
		if err != nil {
			return nil, err
		}
		if inputs.Hash != installed {
			changed = append(changed, task.Task)
		}
	}
	return changed, nil
}

// readOutputNames returns the names of those of a server's outputs that other tasks may read, by their blob.
func (r *inputReader) readOutputNames(ctx context.Context, serverIndex int) (map[digest.Digest][]string, error) {
	names := map[digest.Digest][]string{}
	for _, blob := range r.input.OutputBlobs(serverIndex) {
		stored, err := r.blobs.Outputs(ctx, r.request.Cluster, blob)
		if err != nil {
			return nil, err
		}
		names[blob] = slices.Concat(slices.Sorted(maps.Keys(stored.Values)), slices.Sorted(maps.Keys(stored.Secrets)))
	}
	return names, nil
}

func (r *inputReader) taskRef(serverIndex, taskIndex int, nonce string) protocol.TaskRef {
	return protocol.TaskRef{
		Cluster: r.request.Cluster,
		Server:  r.input.Desired.Servers[serverIndex].Name,
		Task:    r.input.Desired.Tasks[taskIndex].Name,
		Op:      op.Install,
		Desired: r.request.Desired,
		Index:   serverIndex,
		Nonce:   nonce,
		Origin:  ledger.Origin{Desired: r.request.Desired, Credentials: r.request.Credentials, Task: taskIndex},
	}
}
