package ssh

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/outputs"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// What the host says about the results of a successful attempt. Any other word is the digest of the blob in which an
// earlier try has stored them.
const (
	resultsNone = ""
	// resultsFollow means that the payload is a tar of the results.
	resultsFollow = "results"
	// resultsRejected is written to the attempt's folder, in place of a digest.
	resultsRejected = "-"
)

// collectResults returns the outcome of an attempt whose script has succeeded.
func (e *execution) collectResults(
	ctx context.Context, process *shell.Process, results string,
) (ledger.Outcome, error) {
	switch results {
	case resultsRejected:
		return rejectedResults("its outputs or fetched files were missing or over a limit"), nil
	case resultsNone:
		if len(e.requiredFiles()) == 0 {
			return ledger.Outcome{Kind: ledger.Exited}, nil
		}
		return e.acceptResults(ctx, nil)
	case resultsFollow:
		archive, isComplete := process.ReadPayload(outputs.MaxArchiveBytes)
		if len(archive) == outputs.MaxArchiveBytes {
			return e.rejectResults(ctx, outputs.ErrArchiveTooLarge)
		}
		if !isComplete {
			return ledger.Outcome{}, failure.Unreachable.Errorf(
				"the outputs could not be read: %s", text.Line(process.Stderr(), 300))
		}
		return e.acceptResults(ctx, archive)
	default:
		return ledger.Outcome{Kind: ledger.Exited, Outputs: digest.Digest(results)}, nil
	}
}

// requiredFiles returns the files to fetch that the script must have left.
func (e *execution) requiredFiles() []string {
	if !e.attempt.Op.IsInstallOrUpdate() {
		return nil
	}
	return e.task.Fetch
}

// acceptResults stores the results, and only then has the host remove them. It rejects them if they are not valid.
func (e *execution) acceptResults(ctx context.Context, archive []byte) (ledger.Outcome, error) {
	stored, err := e.storeResults(ctx, archive)
	if failure.KindOf(err) == failure.Permanent {
		return e.rejectResults(ctx, err)
	}
	if err != nil {
		return ledger.Outcome{}, err
	}
	return ledger.Outcome{Kind: ledger.Exited, Outputs: stored}, e.markCollected(ctx, string(stored))
}

// rejectResults fails the attempt. The host has already written the task's completion marker, so that is undone.
func (e *execution) rejectResults(ctx context.Context, cause error) (ledger.Outcome, error) {
	args := []string{resultsRejected}
	if e.folderAttempt().IsChange() {
		args = append(args, e.attempt.Task, workfolder.MarkerLine(e.attempt.ID, ledger.IncompleteContent))
	} else if e.attempt.Op == op.Install {
		args = append(args, e.attempt.Task)
	}
	return rejectedResults(failure.Message(cause)), e.markCollected(ctx, args...)
}

func rejectedResults(reason string) ledger.Outcome {
	return ledger.Outcome{Kind: ledger.Rejected, HostChanged: true, RejectReason: reason}
}

func (e *execution) markCollected(ctx context.Context, args ...string) error {
	_, err := e.shell.Run(ctx, e.attempt.Target, shell.Call{
		Script:      script("collected.sh"),
		WithWorkDir: true,
		Args:        append([]string{e.attempt.ID}, args...),
	})
	return err
}

// storeResults merges the results into the task's earlier outputs, and returns the new blob's digest. An install has
// no earlier outputs.
func (e *execution) storeResults(ctx context.Context, archive []byte) (digest.Digest, error) {
	results, err := e.parseResults(archive)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	earlier, err := e.store.blobs.Outputs(ctx, e.attempt.Cluster, e.attempt.Outputs)
	if err != nil {
		return "", err
	}
	masks, err := e.outputMasks(ctx)
	if err != nil {
		return "", err
	}

	results.ProtectSecrets(masks)
	merged, err := mergeOutputs(earlier, results, e.store.key.Recipient())
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	encoded, err := json.Marshal(merged)
	if err != nil {
		return "", err
	}
	return e.store.blobs.Put(ctx, e.attempt.Cluster, encoded)
}

func (e *execution) parseResults(archive []byte) (outputs.Results, error) {
	files, err := taskdir.Unarchive(archive)
	if err != nil {
		return outputs.Results{}, err
	}
	results, err := outputs.Parse(files, e.folderAttempt().FilesToFetch())
	if err != nil {
		return outputs.Results{}, err
	}
	return results, results.RequireFetched(e.requiredFiles())
}

// outputMasks finds the secrets that the script may have copied into a plain output.
func (e *execution) outputMasks(ctx context.Context) (mask.Masks, error) {
	masks, err := e.store.serverMasks(ctx, e.attempt.Cluster, e.attempt.Server)
	if err != nil {
		return nil, err
	}
	// The script has already succeeded, so a parameter that can no longer be read must not fail it.
	params, err := e.resolver.params(ctx, e.attempt.TaskRef, e.task)
	if err != nil && failure.KindOf(err) != failure.Permanent {
		return nil, err
	}
	return masks.Add(params.SecretValues()...), nil
}

// mergeOutputs seals the secret outputs and the fetched files. A new output replaces an earlier one of either kind.
func mergeOutputs(
	earlier protocol.Outputs, results outputs.Results, recipient seal.Recipient,
) (protocol.Outputs, error) {
	merged := protocol.Outputs{
		Values:  map[string][]byte{},
		Secrets: map[string]seal.Sealed{},
		Fetched: map[string]seal.Sealed{},
	}
	maps.Copy(merged.Values, earlier.Values)
	maps.Copy(merged.Secrets, earlier.Secrets)
	maps.Copy(merged.Fetched, earlier.Fetched)

	for name, value := range results.Values {
		merged.Values[name] = value
		delete(merged.Secrets, name)
	}
	for name, value := range results.Secrets {
		sealed, err := recipient.Seal(value)
		if err != nil {
			return protocol.Outputs{}, err
		}
		merged.Secrets[name] = sealed
		delete(merged.Values, name)
	}
	for name, content := range results.Fetched {
		sealed, err := recipient.Seal(content)
		if err != nil {
			return protocol.Outputs{}, err
		}
		merged.Fetched[name] = sealed
	}
	return merged, nil
}
