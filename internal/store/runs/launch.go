package runs

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const maxSummaryLength = 200

// Launcher starts runs on a cluster, and deals with a run that is active already.
type Launcher struct {
	Cluster    *Cluster
	Operator   Operator
	OnConflict ConflictPolicy
}

// Launch is a request for a run, with the steps that are needed only if a new run has to be started for it.
type Launch struct {
	Request protocol.Request
	// Prepare completes the request before a new run starts: it stores what the run needs, and asks for approval.
	// It is not called if the command attaches to the active run.
	Prepare func(*protocol.Request) error
	// Review is for a request that has a plan, and is nil otherwise.
	//
	// No run may be cancelled for a request that is then refused or declined. So before another run is superseded,
	// Prepare is called for a request without a plan. A plan, however, can change by the cancellation. Review therefore
	// shows it beforehand, and Prepare computes it again afterwards.
	Review func() error
	// StaleSecretsNonce is the nonce of a run that was started with other values for the request's secrets. The command
	// does not attach to that run, even though its request is the same.
	StaleSecretsNonce string
}

// StartOrAttach returns the workflow ID of a run that does what is requested: the active run if that does the same
// work, and otherwise a new one.
func (l Launcher) StartOrAttach(ctx context.Context, launch Launch) (string, error) {
	pending := &pendingLaunch{Launch: launch}
	number := 0
	for {
		active := l.Cluster.Active
		if pending.canAttachTo(active) {
			l.Operator.Say("Attaching to run %d, which %s started %s.",
				active.Number, active.RequestedBy, l.Operator.FormatTime(active.StartedAt))
			return active.WorkflowID, nil
		}
		if active != nil {
			if err := l.supersede(ctx, pending); err != nil {
				return "", err
			}
			// Someone else may have started a run since, so look again.
			continue
		}

		if err := pending.prepareOnce(); err != nil {
			return "", err
		}
		if err := l.Cluster.workers.AnnounceRunWorker(ctx, l.Cluster.Name()); err != nil {
			return "", err
		}

		// A run that ended before it was admitted has used up its workflow ID, though the cluster never counted it.
		number = max(number+1, l.Cluster.State.NextRunNumber())
		workflowID := protocol.RunID(l.Cluster.Name(), number)
		err := l.startWorkflow(ctx, workflowID, pending.Request)
		if err == nil {
			l.Operator.Say("Started run %d, %s of %s.", number, pending.Request.Title(), l.Cluster.Name())
			return workflowID, nil
		}

		_, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if !isTaken {
			return "", err
		}
		if err := l.loadCompetingRun(ctx, workflowID); err != nil {
			return "", err
		}
	}
}

// startWorkflow starts a Run workflow. Temporal refuses a workflow ID that has been used, which decides the race
// between commands that want the same run number.
func (l Launcher) startWorkflow(ctx context.Context, workflowID string, request protocol.Request) error {
	options := client.StartWorkflowOptions{
		ID:                                       workflowID,
		TaskQueue:                                protocol.MainQueue,
		WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		StaticSummary:                            text.Line(request.Title()+" of "+request.Cluster, maxSummaryLength),
	}
	_, err := l.Cluster.client.ExecuteWorkflow(ctx, options, protocol.RunWorkflow, protocol.RunInput{Request: request})
	return err
}

// loadCompetingRun updates the cluster after another command has taken a run number. That command's run is the active
// one, unless it has ended already.
func (l Launcher) loadCompetingRun(ctx context.Context, workflowID string) error {
	isOpen, err := entity.IsOpen(ctx, l.Cluster.client, workflowID)
	if err != nil {
		return err
	}
	if !isOpen {
		return l.Cluster.Refresh(ctx)
	}

	run, err := entity.Run(ctx, l.Cluster.client, workflowID)
	if err != nil {
		return err
	}
	l.Cluster.Active = newActiveRun(run)
	return nil
}

// pendingLaunch is a Launch that has not led to a run yet.
type pendingLaunch struct {
	Launch
	isPrepared bool
}

// prepareOnce keeps the operator from being asked the same question twice.
func (p *pendingLaunch) prepareOnce() error {
	if p.isPrepared {
		return nil
	}
	p.isPrepared = true
	return p.Prepare(&p.Request)
}

func (p *pendingLaunch) canAttachTo(active *ActiveRun) bool {
	if active == nil || active.QueryFails || active.Control.Cancelled {
		return false
	}
	return IsSameWork(active.Request, p.Request) && active.Nonce != p.StaleSecretsNonce
}

// IsSameWork reports whether two requests ask for the same changes, whoever made them.
func IsSameWork(a, b protocol.Request) bool {
	// How carefully a run was planned does not change what it is for.
	a.NoRefresh = false
	b.NoRefresh = false
	// Nor does the place of a line in the spec.
	a.Places = nil
	b.Places = nil

	sameGoal := a.Operation == b.Operation && a.Desired == b.Desired && a.Correction == b.Correction
	sameFlags := a.Flags == b.Flags && reflect.DeepEqual(a.Options, b.Options)
	sameServers := haveSameNames(a.Servers, b.Servers) && haveSameNames(a.Exclude, b.Exclude)
	return sameGoal && sameFlags && sameServers
}

func haveSameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
