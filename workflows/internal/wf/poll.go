package wf

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Poll counts only the time between tries, like patience. A limit of zero does not wait at all.
func Poll(ctx workflow.Context, waitingFor *string, try func() (publish.Wait, error)) error {
	defer func() { *waitingFor = "" }()
	var waited time.Duration
	for pause := 250 * time.Millisecond; ; {
		began := workflow.Now(ctx)
		wait, err := try()
		if err != nil || wait.Reason == "" || wait.Limit == 0 {
			return err
		}
		waited += min(workflow.Now(ctx).Sub(began), time.Minute)
		if waited >= wait.Limit {
			return failure.Permanent.Errorf("gave up after %s of waiting for %s", text.Duration(wait.Limit), wait.Reason)
		}
		*waitingFor = text.Line(wait.Reason, ledger.MaxReason)
		if err := workflow.NewTimerWithOptions(ctx, pause, workflow.TimerOptions{Summary: text.Line("wait for "+wait.Reason, 150)}).Get(ctx, nil); err != nil {
			return err
		}
		waited, pause = waited+pause, min(2*pause, max(3*time.Second, wait.Limit/40))
	}
}
