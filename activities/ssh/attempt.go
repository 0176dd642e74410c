package ssh

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// hostTailBytes is how much of a failed attempt's log attempt.sh sends.
const hostTailBytes = 4096

// execution is one try at one attempt.
type execution struct {
	shell         shell.Shell
	store         store
	resolver      *resolver
	confirmations *PendingConfirmations

	// attempt is the request. Its Mode changes from start to attach once starting is no longer safe or needed.
	attempt protocol.Attempt
	// task is nil until run has loaded it.
	task *desired.Task
	// masks hide the secrets that this task is given. The secrets of other tasks are never sent to the host.
	masks mask.Masks
	// seenOnHost is true once the host is known to have started the script.
	seenOnHost *atomic.Bool
	// hasUploaded is true once this try has begun to send the task's uploads.
	hasUploaded bool
	// ranWithoutFolder is true if the script was still running after the attempt's folder had been removed.
	ranWithoutFolder bool
}

func (r *runner) newExecution(attempt protocol.Attempt, seenOnHost *atomic.Bool) *execution {
	if attempt.SeenOnHost {
		seenOnHost.Store(true)
	}
	// If the host had lost the attempt's folder, a second start would run the script a second time.
	if seenOnHost.Load() && attempt.Mode == protocol.StartAttempt {
		attempt.Mode = protocol.AttachAttempt
	}
	return &execution{
		shell:         r.shell,
		store:         r.store,
		resolver:      r.resolver,
		confirmations: r.confirmations,
		attempt:       attempt,
		seenOnHost:    seenOnHost,
	}
}

// run starts the attempt if its mode says so, and waits for its outcome. Neither the outcome nor the error is masked.
func (e *execution) run(ctx context.Context) (ledger.Outcome, error) {
	task, err := e.store.task(ctx, e.attempt.Cluster, e.attempt.Origin)
	if err != nil {
		return ledger.Outcome{}, err
	}
	e.task = task
	if e.attempt.Mode != protocol.StartAttempt {
		return e.awaitOutcome(ctx, nil)
	}

	files, err := e.prepare(ctx)
	if failure.KindOf(err) == failure.Permanent {
		return e.reject(ctx, failure.Message(err))
	}
	if err != nil {
		return ledger.Outcome{}, err
	}

	// A local attempt's lock is on this worker's disk, where no other worker would find it. Temporal must therefore
	// know before the start that no other try may start the script.
	if e.attempt.Target.Local {
		e.seenOnHost.Store(true)
		activity.RecordHeartbeat(ctx, true)
	}
	return e.awaitOutcome(ctx, files)
}

// reject ends an attempt that this try cannot start. An earlier try may have got further, so only the host can say
// that the script has never started.
func (e *execution) reject(ctx context.Context, reason string) (ledger.Outcome, error) {
	e.attempt.Mode = protocol.AttachAttempt
	outcome, err := e.awaitOutcome(ctx, nil)
	if outcome.Kind == ledger.NotStarted {
		outcome = ledger.Outcome{Kind: ledger.Rejected, RejectReason: reason}
	}
	return outcome, err
}

// awaitOutcome sends the work folder, if there is one, and waits until the attempt has ended or is overdue.
func (e *execution) awaitOutcome(ctx context.Context, files []taskdir.File) (ledger.Outcome, error) {
	deadline := time.Now().Add(e.folderAttempt().MaxDuration())
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	// If this try is interrupted, the confirmation stays pending, so that a worker that is stopping can still send it.
	confirmation, needsConfirmation := e.confirmation(deadline)
	if needsConfirmation {
		e.confirmations.add(confirmation)
		go e.confirmations.confirmWhenRequested(ctx, confirmation)
	}

	outcome, err := e.callHost(ctx, files)
	if err == nil {
		e.confirmations.remove(confirmation)
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = failure.Permanent.Errorf(
			"the host has not ended the script, although its time is up; look at the host, then apply again")
	}
	return outcome, err
}

// folderAttempt returns the attempt in the terms of package workfolder. The task must have been loaded.
func (e *execution) folderAttempt() workfolder.Attempt {
	return workfolder.Attempt{
		ID:           e.attempt.ID,
		Op:           e.attempt.Op,
		TaskName:     e.attempt.Task,
		Task:         e.task,
		Cluster:      e.attempt.Cluster,
		Server:       e.attempt.Server,
		PublicIP:     e.attempt.PublicIP,
		PrivateIP:    e.attempt.PrivateIP,
		Keep:         e.attempt.Keep,
		Debug:        e.attempt.Debug,
		ChecksMarker: e.attempt.ChecksMarker,
		Repeat:       e.attempt.Repeat,
		Installed:    e.attempt.Installed,
	}
}

// runAndReport is run with a result that may be stored in Temporal: secrets are masked, and an attempt that has not
// succeeded is a ScriptFailed error that carries its outcome.
func (e *execution) runAndReport(ctx context.Context) (ledger.Outcome, error) {
	outcome, err := e.run(ctx)
	if err != nil {
		return outcome, e.reportError(ctx, err)
	}
	if outcome.Succeeded() || outcome.Kind == ledger.AlreadyInstalled {
		return outcome, nil
	}

	masks, err := e.allMasks(ctx)
	if err != nil {
		return ledger.Outcome{}, err
	}
	outcome = maskOutcome(e.withPossibleEffects(outcome), masks)
	return outcome, failure.Detailed(failure.ScriptFailed, outcome.Explain(), outcome)
}

func (e *execution) reportError(ctx context.Context, cause error) error {
	switch failure.KindOf(cause) {
	case failure.Unreachable:
		hint := failure.Hint{SeenOnHost: e.sawScriptInThisActivity(activity.GetInfo(ctx).Attempt)}
		return failure.Detailed(failure.Unreachable, failure.Message(cause), hint)
	case failure.Permanent:
		// The message may quote the host.
		masks, err := e.allMasks(ctx)
		if err != nil {
			return err
		}
		return failure.Permanent.Errorf("%s", masks.Apply(failure.Message(cause)))
	default:
		return cause
	}
}

// sawScriptInThisActivity reports whether this activity has found the script running, in its given try or an earlier
// one. The workflow takes that for the start of a new outage. What only an earlier activity has seen does not count, or
// every failed login would restart ssh.connect_timeout.
func (e *execution) sawScriptInThisActivity(try int32) bool {
	// Temporal tries the activity again when a connection is lost under a running script.
	wasCutOff := try > 1
	return e.seenOnHost.Load() && (!e.attempt.SeenOnHost || wasCutOff)
}

// withPossibleEffects adds to a failure what this try, or an earlier one, may have done without the host's knowledge.
func (e *execution) withPossibleEffects(outcome ledger.Outcome) ledger.Outcome {
	attempt := e.attempt

	// An earlier try may have seen the attempt succeed before its folder was lost, and have started the next task.
	mayHaveSucceeded := outcome.Kind == ledger.FolderLost && !attempt.Fresh && !e.ranWithoutFolder
	if mayHaveSucceeded && len(attempt.Batch) > 0 {
		next := attempt.Batch[0]
		outcome.BatchResults = []ledger.BatchedResult{{Task: next.Task, AttemptID: next.AttemptID(), Open: true}}
	}

	mayHaveUploadedEarlier := !attempt.Fresh && attempt.Op.IsInstallOrUpdate() && len(e.task.Uploads) > 0
	if e.hasUploaded || mayHaveUploadedEarlier {
		outcome.HostChanged = true
	}
	return outcome
}

// allMasks hides the server's secrets and those that only this attempt was given, whichever try has started it.
func (e *execution) allMasks(ctx context.Context) (mask.Masks, error) {
	masks, err := e.store.serverMasks(ctx, e.attempt.Cluster, e.attempt.Server)
	if err != nil {
		return nil, err
	}
	var extra inputs.Params
	if err := e.addExtraParams(&extra); err != nil {
		return nil, err
	}
	return masks.Add(extra.SecretValues()...).Merge(e.masks), nil
}

// maskOutcome hides the secrets in an outcome, and then cuts it to the size that a ledger keeps.
func maskOutcome(outcome ledger.Outcome, masks mask.Masks) ledger.Outcome {
	tail := outcome.LogTail
	if len(tail) >= hostTailBytes {
		tail = masks.DropPartialFirstLine(tail)
	}
	outcome.LogTail = text.Tail(masks.Apply(tail), ledger.MaxTailLines, ledger.MaxTailBytes)
	outcome.RejectReason = masks.Line(outcome.RejectReason, ledger.MaxReason)
	return outcome
}
