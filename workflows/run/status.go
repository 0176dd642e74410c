package run

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// maxNotes limits the notes that a run keeps, and separately its removal errors.
const maxNotes = 100

// status is what people see of a run while it works: its phase, what it is waiting for, and its notes.
type status struct {
	info *runInfo

	// phase is the row of the table that the run is in. shownPhase is the same, except during showPhaseWhile.
	phase      protocol.Phase
	shownPhase *protocol.Phase
	waitingFor *string
	notes      *[]string
	attributes wf.SearchAttributes
}

// enter moves the run to another phase. Only phases.go calls it.
func (s *status) enter(ctx workflow.Context, phase protocol.Phase) {
	s.phase = phase
	*s.shownPhase = phase
	s.describe(ctx)
}

// showPhaseWhile shows another phase during a long wait within the current one. The run must not continue as new
// meanwhile, or it would resume in the phase that is shown.
func (s *status) showPhaseWhile(ctx workflow.Context, phase protocol.Phase, wait func()) {
	*s.shownPhase = phase
	s.describe(ctx)

	wait()

	*s.shownPhase = s.phase
	s.describe(ctx)
}

// describe updates what Temporal's own tools show of the run. It adds a command to the history if the run's state has
// changed, and the first time that an execution calls it.
func (s *status) describe(ctx workflow.Context) {
	record := s.info.record
	s.attributes.Upsert(ctx, string(record.State))

	details := fmt.Sprintf("%s of `%s` is %s (%s). Servers finished: %d, of which failed: %d.",
		record.Title(), s.info.request.Cluster, record.State, *s.shownPhase,
		record.Totals.Servers, record.Totals.FailedServers)
	workflow.SetCurrentDetails(ctx, details)
}

// startWaiting shows what the run is waiting for. The subject completes the sentence "waiting for ...".
func (s *status) startWaiting(subject string) {
	*s.waitingFor = subject
}

func (s *status) stopWaiting() {
	*s.waitingFor = ""
}

// note adds a line to the run's result, unless it is empty or there are too many.
func (s *status) note(note string) {
	if note != "" && len(*s.notes) < maxNotes {
		s.noteAlways(note)
	}
}

// noteAlways adds a line that is too important to be left out for lack of room.
func (s *status) noteAlways(note string) {
	*s.notes = append(*s.notes, note)
}

// retryPolicy returns a policy whose retries show up in the run's status.
func (s *status) retryPolicy(subject string, timeout time.Duration) wf.RetryPolicy {
	return wf.RetryPolicy{
		Subject:    subject,
		Timeout:    timeout,
		WaitingFor: s.waitingFor,
	}
}

func (s *status) hetznerRetryPolicy() wf.RetryPolicy {
	return s.retryPolicy("Hetzner's API", s.info.scope.Hetzner.RetryTimeout())
}

// shortMessage returns an error's message as one line that is short enough to be stored.
func shortMessage(err error) string {
	return text.Line(failure.Message(err), ledger.MaxReason)
}
