package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// The status lines of attempt.sh and begin.sh.
const (
	// statusStarted comes before the last status, once the script is known to be running.
	statusStarted = "started"
	// statusOutcome is "outcome KIND [CODE [RESULTS]]", or after a failure "outcome KIND CODE [CHECK [ROLLBACK]]".
	statusOutcome = "outcome"
	// statusOvertaken is "overtaken MARK": the work directory has the mark of a run that this state does not know.
	statusOvertaken = "overtaken"
	// With these two, begin.sh leaves the attempt to attempt.sh: to attach to it, or to start it.
	statusAttach = "attach"
	statusRetry  = "retry"
)

// callHost has the host start, attach to or stop the attempt, and returns its outcome. Only a start has files.
func (e *execution) callHost(ctx context.Context, files []taskdir.File) (ledger.Outcome, error) {
	isPlainStart := e.attempt.Fresh && e.attempt.Mode == protocol.StartAttempt && e.task.RebootTimeout == 0
	if isPlainStart {
		return e.callBegin(ctx, files)
	}
	return e.callAttempt(ctx, files)
}

// callBegin uses begin.sh, the fast path for a first start. It falls back to attempt.sh in every other case.
func (e *execution) callBegin(ctx context.Context, files []taskdir.File) (ledger.Outcome, error) {
	process, err := e.startOnHost(ctx, shell.NewStandaloneScript(sourceOf("begin.sh")), e.inAttemptFolder(files))
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer process.Close()

	status, err := e.awaitLastStatus(process)
	switch {
	case err != nil:
		return ledger.Outcome{}, err
	case status.Kind() == statusAttach:
		e.attempt.Mode = protocol.AttachAttempt
		return e.callAttempt(ctx, nil)
	case status.Kind() == statusRetry:
		return e.callAttempt(ctx, files)
	default:
		return e.readOutcome(ctx, process, status)
	}
}

func (e *execution) callAttempt(ctx context.Context, files []taskdir.File) (ledger.Outcome, error) {
	process, err := e.startOnHost(ctx, script("attempt.sh"), files)
	if err != nil {
		return ledger.Outcome{}, err
	}
	defer process.Close()

	status, err := e.awaitLastStatus(process)
	if err != nil {
		return ledger.Outcome{}, err
	}
	return e.readOutcome(ctx, process, status)
}

// inAttemptFolder moves the files to where begin.sh wants them. tar then creates the folders, which saves the host a
// process.
func (e *execution) inAttemptFolder(files []taskdir.File) []taskdir.File {
	attemptDir := "attempts/" + e.attempt.ID
	workDir := attemptDir + "/work.first"

	moved := []taskdir.File{taskdir.Directory(attemptDir, 0o700), taskdir.Directory(workDir, 0o700)}
	for _, file := range files {
		file.Name = workDir + "/" + file.Name
		moved = append(moved, file)
	}
	return moved
}

func (e *execution) startOnHost(ctx context.Context, code shell.Script, files []taskdir.File) (*shell.Process, error) {
	call := shell.Call{
		Script:      code,
		WithWorkDir: true,
		Args:        []string{e.attempt.ID, string(e.attempt.Mode), e.history()},
	}
	if e.attempt.Mode == protocol.StartAttempt && e.attempt.StateMark != "" {
		call.Script = stateMarkCheck(e.attempt.StateMark) + code
	}
	if e.attempt.Mode == protocol.StartAttempt && e.attempt.RequiredIP != "" {
		call.Script = addressCheck(e.attempt.RequiredIP) + call.Script
	}
	if len(files) > 0 {
		archive, err := taskdir.Archive(files)
		if err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
		call.Stdin = bytes.NewReader(archive)
	}
	return e.shell.Start(ctx, e.attempt.Target, call)
}

// stateMarkCheck returns code that ends a script if the work directory has another run's mark. It is short, and starts
// no process, because it comes before every start.
func stateMarkCheck(own ownership.Mark) shell.Script {
	const check = `case $1 in \~/*) m=$HOME/${1#??} ;; *) m=$1 ;; esac
! read -r m 2>/dev/null <"$m/mark" || [ "$m" = %s ] || { printf '\nslipway: overtaken %%s\n' "$m"; exit; }
`
	return shell.Script(fmt.Sprintf(check, text.ShellQuote(string(own))))
}

// history lets the host tell an attempt that never took its lock from one whose folder was lost. The words are
// explained in attempt.sh.
func (e *execution) history() string {
	isStart := e.attempt.Mode == protocol.StartAttempt
	isSeen := e.seenOnHost.Load()
	// A local attempt counts as seen from just before its start.
	isAboutToStartLocally := e.attempt.Target.Local && isStart

	switch {
	case e.attempt.Fresh && (isStart || !isSeen):
		return "new"
	case isSeen && !isAboutToStartLocally:
		return "seen"
	case e.attempt.AttemptsDirPrepared:
		return "prepared"
	default:
		return "unknown"
	}
}

// awaitLastStatus returns the first status that is not statusStarted. It turns a refusal to start into an error.
func (e *execution) awaitLastStatus(process *shell.Process) (shell.Status, error) {
	hasStarted := false
	for {
		status, err := process.NextStatus()
		switch {
		case hasStarted && failure.KindOf(err) == failure.Unreachable:
			// This error has no kind, so that Temporal retries the activity at once.
			return nil, errors.New("the connection was lost while the script ran; attaching again")
		case err != nil:
			return nil, err
		case status.Kind() == statusOvertaken:
			return nil, overtakenError(ownership.Mark(status.Detail()))
		case status.Kind() == statusNoAddress:
			return nil, noAddressError(e.attempt.RequiredIP)
		case status.Kind() != statusStarted:
			return status, nil
		}
		hasStarted = true
		e.seenOnHost.Store(true)
	}
}

// readOutcome parses statusOutcome, and reads the results or the end of the log that follow it.
func (e *execution) readOutcome(
	ctx context.Context, process *shell.Process, status shell.Status,
) (ledger.Outcome, error) {
	outcome, isValid := parseOutcome(status)
	if !isValid {
		return ledger.Outcome{}, failure.Permanent.Errorf(
			"the attempt's exit marker is damaged: %q", strings.Join(status, " "))
	}

	detail := status.Word(3)
	switch {
	case outcome.Succeeded():
		return e.collectResults(ctx, process, detail)
	case outcome.Kind == ledger.AlreadyInstalled:
		outcome.MarkerContent = digest.Digest(detail)
		return outcome, nil
	case outcome.Kind == ledger.FolderLost:
		e.ranWithoutFolder = detail == "outlived"
		return outcome, nil
	}

	outcome.GuardFailure = ledger.GuardFailure(detail)
	outcome.Rollback = ledger.Rollback(status.Word(4))
	tail, _ := process.ReadPayload(2 * hostTailBytes) // The outcome holds even if its log is cut short.
	outcome.LogTail = string(tail)
	if outcome.Kind == ledger.UploadFailed {
		outcome.LogTail = process.Stderr()
	}
	return outcome, nil
}

// parseOutcome reads the kind and the exit code.
func parseOutcome(status shell.Status) (outcome ledger.Outcome, isValid bool) {
	outcome.Kind = ledger.OutcomeKind(status.Word(1))
	if status.Kind() != statusOutcome || outcome.Kind == "" {
		return outcome, false
	}
	if outcome.Kind != ledger.Exited {
		return outcome, true
	}

	code, err := strconv.Atoi(status.Word(2))
	outcome.ExitCode = code
	return outcome, err == nil
}
