package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// stuckCheckInterval is also how long a run has for its answer before the first check. A failure that is pending
	// any sooner may have nothing to do with the command.
	stuckCheckInterval  = 3 * time.Second
	updateRetryInterval = 250 * time.Millisecond
)

// errOlderWorker means that the run's worker has no handler for an update.
var errOlderWorker = errors.New("its worker is an older version of Slipway")

// stuckError means that a run cannot act on a command, because its workflow or one of its activities keeps failing.
type stuckError struct{ cause entity.Failure }

func (e stuckError) Error() string {
	return fmt.Sprintf("%s; see slipway status, or end the run with slipway cancel", e.cause)
}

// refusedError is a run's answer to a command that it does not carry out.
type refusedError struct{ message string }

func (e refusedError) Error() string { return e.message }

// updateOrSignal sends a command as an update. If the run neither carries it out nor refuses it, the update may be
// lost, since Temporal does not store one until a workflow has accepted it. The command is then also sent as a signal,
// so that it takes effect when the run can act on it, and the update's error is returned.
func (c Controller) updateOrSignal(ctx context.Context, updateName, signalName string, command protocol.Command) error {
	updateErr := c.update(ctx, updateName, command)
	_, isRefused := errors.AsType[refusedError](updateErr)
	if updateErr == nil || isRefused || ctx.Err() != nil {
		return updateErr
	}

	if err := c.Cluster.client.SignalWorkflow(ctx, c.Cluster.Active.WorkflowID, "", signalName, command); err != nil {
		return err
	}
	return fmt.Errorf("run %d has been sent the command, but has not confirmed it: %w",
		c.Cluster.Active.Number, updateErr)
}

// update sends a command as an update, and waits for the run's answer. The SDK would wait for ever on a run that
// cannot answer, so update looks for that meanwhile.
func (c Controller) update(ctx context.Context, updateName string, command protocol.Command) error {
	group, groupCtx := errgroup.WithContext(ctx)
	checkCtx, stopChecking := context.WithCancel(groupCtx)
	defer stopChecking()

	group.Go(func() error {
		defer stopChecking()
		return c.sendUpdate(groupCtx, updateName, command)
	})
	group.Go(func() error {
		err := wait.PollUntilContextCancel(checkCtx, stuckCheckInterval, false, func(ctx context.Context) (bool, error) {
			return false, c.checkNotStuck(ctx)
		})
		if checkCtx.Err() != nil {
			return nil //nolint:nilerr // The update has its answer, or ctx has ended. Either way the sender reports it.
		}
		return err
	})

	err := group.Wait()
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// sendUpdate sends an update, and returns nil, a refusedError, errOlderWorker or an error of Temporal's.
func (c Controller) sendUpdate(ctx context.Context, updateName string, command protocol.Command) error {
	options := client.UpdateWorkflowOptions{
		// With one ID for all attempts, the run carries the command out at most once.
		UpdateID:     uuid.NewString(),
		WorkflowID:   c.Cluster.Active.WorkflowID,
		UpdateName:   updateName,
		Args:         []any{command},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	}
	err := wait.PollUntilContextCancel(ctx, updateRetryInterval, true, func(ctx context.Context) (bool, error) {
		handle, err := c.Cluster.client.UpdateWorkflow(ctx, options)
		if err == nil {
			err = handle.Get(ctx, nil)
		}
		// Temporal turns updates away while a workflow task is failing, as it does queries. That may pass.
		if entity.IsQueryFailure(err) {
			return false, nil
		}
		return true, err
	})

	switch {
	case err == nil:
		return nil
	case entity.IsNotFound(err):
		return refusedError{message: fmt.Sprintf("run %d has ended; see slipway status", c.Cluster.Active.Number)}
	case failure.KindOf(err) != "":
		return refusedError{message: failure.Message(err)}
	case strings.HasPrefix(failure.Message(err), "unknown update"):
		// The SDK has no error type for this.
		return errOlderWorker
	}
	return err
}

// checkNotStuck returns a stuckError if the run's workflow or one of its activities keeps failing, and another error if
// no worker answers for the run.
func (c Controller) checkNotStuck(ctx context.Context) error {
	workflowID := c.Cluster.Active.WorkflowID
	_, queryErr := entity.RunControl(ctx, c.Cluster.client, workflowID)
	if isUnanswered(queryErr) {
		return c.Cluster.workers.CheckAlive(ctx)
	}
	if queryErr != nil && !entity.IsQueryFailure(queryErr) {
		return queryErr
	}

	failures, err := entity.PendingFailures(ctx, c.Cluster.client, workflowID)
	switch {
	case err != nil:
		return err
	case len(failures) > 0:
		return stuckError{cause: failures[0]}
	case queryErr != nil:
		return stuckError{cause: entity.QueryFailure(workflowID, queryErr)}
	}
	return nil
}
