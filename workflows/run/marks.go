package run

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// stateMarksChange is the ID under which state marks were added to the workflow.
const stateMarksChange = "run-marks"

// stateMarks writes the run's mark to hosts and to Hetzner. A copy of the state that finds a mark that it does not know
// has been overtaken by another copy, and must change nothing.
type stateMarks struct {
	info   *runInfo
	status *status
}

// write comes before a run changes anything. It fails if another copy of the state has overtaken this one.
// A run with nothing to change writes no mark, so that it does not make backups of the state out of date.
func (m *stateMarks) write(ctx workflow.Context) error {
	if m.info.plan.NoChanges || !wf.HasChange(ctx, stateMarksChange) {
		return nil
	}

	record := m.info.record
	request := protocol.StateMarkRequest{
		Account:   hetzneraccess.Account{Owner: *m.info.owner},
		Nonce:     record.Nonce,
		Mark:      ownership.NewMark(record.StartedAt, record.Nonce),
		Operation: m.info.request.Operation,
		Exclude:   m.info.request.Exclude,
	}
	if m.info.plan.MarksHetzner {
		request.Access = m.info.scope.Hetzner
	}

	options := wf.Options("write the state mark of this run")
	result, err := wf.ExecuteWithRetry(ctx, m.status.hetznerRetryPolicy(), options, protocol.WriteStateMark, request)
	if err != nil {
		return err
	}
	*m.info.stateMark = request.Mark
	m.status.note(result.Note)
	return nil
}

// clear removes the marks from Hetzner. It is the last step of a destroy that has left nothing else there.
func (m *stateMarks) clear(ctx workflow.Context) error {
	if !m.info.plan.MarksHetzner {
		return nil
	}

	policy := m.status.hetznerRetryPolicy()
	options := wf.Options("remove the state marks")
	_, err := wf.ExecuteWithRetry(ctx, policy, options, protocol.ClearStateMarks, m.info.hetznerAccount())
	return err
}
