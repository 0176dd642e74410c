package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// overdue is how long past its timeout an attempt may stay without an exit marker before its host counts as hung.
const overdue = 5 * time.Minute

// execution is an attempt with what has been loaded for it.
type execution struct {
	protocol.Attempt
	task *desired.Task
	// masks hide what is given to this task. Other tasks' secrets never go to its host.
	masks mask.Masks
	seen  *atomic.Bool
	// uploading is true once this try has begun to send the task's uploads.
	uploading bool
	// outlived is true if the script was seen to run after its folder had gone.
	outlived bool
}

func (a *activities) runAttempt(ctx context.Context, attempt protocol.Attempt, seen *atomic.Bool) (ledger.Outcome, error) {
	e := &execution{Attempt: attempt, seen: seen}
	if attempt.SeenOnHost {
		seen.Store(true)
	}
	// Had the host lost its record, starting again would run the script a second time.
	if e.seen.Load() && e.Mode == protocol.StartAttempt {
		e.Mode = protocol.AttachAttempt
	}
	outcome, err := a.execute(ctx, e)
	switch {
	case failure.KindOf(err) == failure.Unreachable:
		return outcome, failure.Detailed(failure.Unreachable, failure.Message(err), failure.Hint{SeenOnHost: e.seen.Load()})
	case failure.KindOf(err) == failure.Permanent:
		return outcome, a.maskError(ctx, e, err)
	case err != nil || outcome.Succeeded() || outcome.Kind == ledger.AlreadyInstalled:
		return outcome, err
	}
	// An earlier try may have seen this attempt succeed, and gone on to the next.
	if outcome.Kind == ledger.FolderLost && !e.Fresh && !e.outlived && len(e.Batch) > 0 {
		outcome.BatchResults = []ledger.BatchedResult{{Task: e.Batch[0].Task, AttemptID: e.Batch[0].AttemptID(), Open: true}}
	}
	if e.uploading || !e.Fresh && e.Op.IsInstallOrUpdate() && len(e.task.Uploads) > 0 {
		outcome.HostChanged = true
	}
	masks, err := a.attemptMasks(ctx, e)
	if err != nil {
		return ledger.Outcome{}, err
	}
	outcome = maskOutcome(outcome, masks)
	return outcome, failure.Detailed(failure.ScriptFailed, outcome.Explain(), outcome)
}

// history tells the host what a missing lock can mean. attempt.sh explains the words.
func (e *execution) history() string {
	switch {
	case e.Fresh && (e.Mode == protocol.StartAttempt || !e.seen.Load()):
		return "new"
	// A local attempt counts as seen from just before its start.
	case e.seen.Load() && (!e.Target.Local || e.Mode != protocol.StartAttempt):
		return "seen"
	case e.AttemptsDirPrepared:
		return "witnessed"
	}
	return "unsure"
}

func (a *activities) execute(ctx context.Context, e *execution) (_ ledger.Outcome, err error) {
	e.task, err = a.task(ctx, e.TaskRef)
	if err != nil {
		return ledger.Outcome{}, err
	}
	var files []taskdir.File
	var fault error
	if e.Mode == protocol.StartAttempt {
		files, fault = a.prepare(ctx, e)
		if fault != nil && failure.KindOf(fault) != failure.Permanent {
			return ledger.Outcome{}, fault
		}
	}
	// An earlier try may have got further, so only the host can say that the script never started.
	if fault != nil {
		e.Mode = protocol.AttachAttempt
	}
	// No other worker has this one's lock, so they must all hear at once that it may be taken.
	if e.Target.Local && e.Mode == protocol.StartAttempt {
		e.seen.Store(true)
		activity.RecordHeartbeat(ctx, true)
	}
	attending, cancel := context.WithTimeout(ctx, time.Duration(e.task.Timeout+e.task.RebootTimeout)+e.guardTime()+overdue)
	defer cancel()
	script := "attempt.sh"
	if e.Fresh && e.Mode == protocol.StartAttempt && e.task.RebootTimeout == 0 {
		script = "begin.sh"
	}
	outcome, err := a.attendGuarded(attending, e, script, files)
	switch {
	case err != nil && errors.Is(attending.Err(), context.DeadlineExceeded):
		err = failure.Permanent.Errorf("the host has not ended the script, although its time is up; look at the host, then apply again")
	case outcome.Kind == ledger.NotStarted && fault != nil:
		outcome = ledger.Outcome{Kind: ledger.Rejected, RejectReason: failure.Message(fault)}
	}
	return outcome, err
}

// prepare sends the task's uploads, and returns its work folder. A fault in the task is Refused.
func (a *activities) prepare(ctx context.Context, e *execution) ([]taskdir.File, error) {
	params, err := a.params(ctx, e.TaskRef, e.task)
	if err == nil {
		err = a.enrol(e.JoinConfig, &params)
	}
	if err != nil {
		return nil, err
	}
	own, err := a.ownSecrets(ctx, e)
	if err != nil {
		return nil, err
	}
	e.masks = e.masks.Add(append(own, params.secrets...)...)
	facts, err := a.facts(ctx, e, params.filled)
	if err != nil {
		return nil, err
	}
	config, err := a.nodeConfig(ctx, e.TaskRef, e.task, cmp.Or(e.PrivateIP, e.PublicIP))
	if err != nil {
		return nil, err
	}
	folder := newWorkFolder(e, facts, params.filled)
	folder.inputs, err = a.inputsLine(ctx, e, params)
	if err != nil {
		return nil, err
	}
	folder.files = append(folder.files, taskdir.File{Name: "node-config.json", Mode: 0o644, Content: config})
	for _, part := range e.task.Parts {
		if !slices.Contains(part.Ops, e.Op) {
			continue
		}
		files, err := a.blobs.TaskFiles(ctx, e.Cluster, part.Archive)
		if err != nil {
			return nil, err
		}
		if err := folder.add(ctx, part, files); err != nil {
			return nil, err
		}
	}
	if e.Op.IsInstallOrUpdate() {
		for _, upload := range e.task.Uploads {
			e.uploading = true
			if err := a.upload(ctx, e.Target, upload); err != nil {
				return nil, err
			}
		}
	}
	return folder.contents(), nil
}

// attend waits for an attempt's end, and raises seen once the host has it running.
func (a *activities) attend(ctx context.Context, e *execution, script string, files []taskdir.File) (ledger.Outcome, error) {
	archive, err := pack(e.ID, script, files)
	if err != nil {
		return ledger.Outcome{}, failure.Permanent.Wrap(err)
	}
	args := []string{e.ID, string(e.Mode), e.history()}
	call := invocation{script: script, inDir: true, args: args, stdin: bytes.NewReader(archive)}
	if e.Mode == protocol.StartAttempt {
		call.mark = e.Mark
	}
	c, err := a.shell.invoke(ctx, e.Target, call)
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer c.close()
	words, err := c.answer()
	for err == nil && words[0] == "started" {
		e.seen.Store(true)
		words, err = c.answer()
		if failure.KindOf(err) == failure.Unreachable {
			// Unclassified, so that Temporal tries again at once.
			return ledger.Outcome{}, errors.New("the connection was lost while the script ran; attaching again")
		}
	}
	if err != nil {
		return ledger.Outcome{}, err
	}
	switch words[0] {
	case "overtaken":
		found := ownership.Mark(strings.Join(words[1:], " "))
		return ledger.Outcome{}, failure.Permanent.Wrap(ownership.OvertakenError("the host", found))
	case "again":
		e.Mode = protocol.AttachAttempt
		return a.attend(ctx, e, "attempt.sh", nil)
	case "afresh":
		return a.attend(ctx, e, "attempt.sh", files)
	}
	return a.readOutcome(ctx, e, c, words)
}

// readOutcome takes the last answer of attempt.sh, and reads what follows it.
func (a *activities) readOutcome(ctx context.Context, e *execution, c *conversation, words []string) (_ ledger.Outcome, err error) {
	// An answer is "outcome KIND [CODE [RESULTS]]" or, after a failure, "outcome KIND CODE [CAUSE [ROLLBACK]]".
	words = append(words, "", "", "", "")
	outcome := ledger.Outcome{Kind: ledger.OutcomeKind(words[1])}
	if outcome.Kind == ledger.Exited {
		outcome.ExitCode, err = strconv.Atoi(words[2])
	}
	switch {
	case words[0] != "outcome" || outcome.Kind == "" || err != nil:
		return ledger.Outcome{}, failure.Permanent.Errorf("the attempt's exit marker is damaged: %q", strings.Join(words, " "))
	case outcome.Succeeded():
		return a.collect(ctx, e, c, words[3])
	case outcome.Kind == ledger.AlreadyInstalled:
		outcome.MarkerContent = digest.Digest(words[3])
		return outcome, nil
	case outcome.Kind == ledger.FolderLost:
		e.outlived = words[3] == "outlived"
		return outcome, nil
	}
	outcome.GuardFailure, outcome.Rollback = ledger.GuardFailure(words[3]), ledger.Rollback(words[4])
	tail, _ := c.rest(8 << 10)
	outcome.LogTail = string(tail)
	if outcome.Kind == ledger.UploadFailed {
		outcome.LogTail = c.errors.String()
	}
	return outcome, nil
}
