package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// target is the cluster that a command is about, and the connection to its state.
type target struct {
	*app
	session *session.Session
	blobs   *blob.Store
	state   cluster.State
	// active is the unfinished run, if there is one.
	active *protocol.RunInput
	// activeUnanswered is true if that run's workflow keeps failing. active then has only what the cluster knows of it.
	activeUnanswered bool
	// staleSecrets is the nonce of a run whose secrets have changed since it started.
	staleSecrets string
}

// onCluster runs a command that needs only to know which cluster is meant.
func (a *app) onCluster(ctx context.Context, do func(*target) error) error {
	if a.cluster != "" && len(a.files) == 0 {
		if err := spec.CheckClusterName(a.cluster); err != nil {
			return usagef("--cluster: %w", err)
		}
		return a.connect(ctx, spec.Identity{Cluster: a.cluster}, func(t *target) error {
			if t.state.UID == "" && t.active == nil {
				return fmt.Errorf("there is no cluster %s in this state; check the name, and SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS", a.cluster)
			}
			return do(t)
		})
	}
	files, err := a.specFiles()
	if err != nil {
		return usagef("%w; or name the cluster with --cluster", err)
	}
	identity, err := spec.Identify(files...)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, identity, do)
}

// onSpec runs a command on the cluster that a spec describes.
func (a *app) onSpec(ctx context.Context, identity spec.Identity, do func(*target) error) error {
	if a.cluster != "" && a.cluster != identity.Cluster {
		return usagef("--cluster says %s, but the spec is for %s; give only one of them", a.cluster, identity.Cluster)
	}
	return a.connect(ctx, identity, func(t *target) error {
		err := t.state.CheckEnvironment(identity.Environment)
		if err != nil && !t.state.Destroyed {
			return err
		}
		return do(t)
	})
}

func (a *app) open(ctx context.Context, identity spec.Identity) (*session.Session, error) {
	if err := a.settings.PinTemporal(identity.TemporalAddress, identity.TemporalNamespace); err != nil {
		return nil, usageError{err}
	}
	return session.Open(ctx, a.settings, session.Observer{})
}

func (a *app) connect(ctx context.Context, identity spec.Identity, do func(*target) error) error {
	s, err := a.open(ctx, identity)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.CheckWorker(ctx); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go s.WatchDisk(watching, func(err error) { a.say("waiting: %v", err) })
	t := &target{app: a, session: s, blobs: blob.NewStore(s)}
	t.state.Cluster = identity.Cluster
	if err := t.refresh(ctx); err != nil {
		return err
	}
	return t.inTurn(ctx, do)
}

// refresh reads the cluster's state, and finds its unfinished run.
func (t *target) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	state, err := entity.Cluster(ctx, t.session, t.state.Cluster)
	if entity.IsQueryFailure(err) {
		return t.explainUnanswered(ctx, protocol.ClusterID(t.state.Cluster), err)
	}
	if err == nil {
		t.state = state
		err = t.findActive(ctx)
	}
	_, timedOut := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, unserved := errors.AsType[*serviceerror.FailedPrecondition](err)
	if timedOut || unserved || errors.Is(err, context.DeadlineExceeded) {
		return t.session.NoWorkerError()
	}
	return err
}

// findActive also finds a run that has been started, and has yet to be admitted.
func (t *target) findActive(ctx context.Context) error {
	workflowID, holder := protocol.RunID(t.state.Cluster, t.state.NextRunNumber()), t.state.ActiveRun()
	t.active = nil
	if holder != nil {
		workflowID = holder.WorkflowID
	}
	open, err := entity.IsOpen(ctx, t.session, workflowID)
	if err != nil || !open && holder == nil {
		return err
	}
	run, err := entity.Run(ctx, t.session, workflowID)
	t.activeUnanswered = open && entity.IsQueryFailure(err)
	switch {
	case t.activeUnanswered:
		t.active = t.outlineOfRun(workflowID, holder)
	case entity.IsNotFound(err), entity.IsQueryFailure(err):
	case err != nil:
		return err
	case open && holder == nil:
		t.active = &run
	case open:
		t.active, holder.State, holder.Totals = &run, run.Progress.State, run.Progress.Totals
	case run.Progress.Phase == protocol.PhaseEnded:
		*holder = run.Progress.Run
	}
	if holder != nil && holder.EndedAt.IsZero() && t.active == nil {
		holder.State = cluster.Terminated
	}
	return nil
}

// outlineOfRun stands in for a run that cannot be asked. holder is nil if the run has yet to be admitted.
func (t *target) outlineOfRun(workflowID string, holder *cluster.Run) *protocol.RunInput {
	run := cluster.Run{
		Number: protocol.RunNumber(t.state.Cluster, workflowID), WorkflowID: workflowID,
		Operation: "an unknown operation", RequestedBy: "an unknown user", State: cluster.Running,
	}
	if holder != nil {
		run = *holder
	}
	return &protocol.RunInput{
		Request:  protocol.Request{Cluster: t.state.Cluster, Operation: run.Operation, Desired: run.Desired},
		Progress: &protocol.RunProgress{RunResult: protocol.RunResult{Run: run}},
	}
}

// servers returns the states of the roster's servers that pass the filter.
func (t *target) servers(ctx context.Context, filter cluster.Filter) ([]protocol.ServerState, error) {
	names, err := t.selectedNames(filter)
	if err != nil {
		return nil, err
	}
	servers, unanswered, err := t.answeringServers(ctx, names, protocol.StatusFilter{})
	if err == nil && len(unanswered) > 0 {
		return nil, t.explainUnanswered(ctx, unanswered[0].WorkflowID, errors.New(unanswered[0].LastMessage))
	}
	return servers, err
}

func (t *target) selectedNames(filter cluster.Filter) ([]string, error) {
	names := cluster.Names(t.state.Roster)
	selected, err := filter.Select(names)
	if err != nil {
		return nil, usageError{err}
	}
	return dag.Pick(selected, names), nil
}

func (t *target) sealing(ctx context.Context) (bundle.SealOptions, error) {
	recipient, err := t.session.Recipient(ctx)
	return bundle.SealOptions{Recipient: recipient, Token: t.settings.HetznerToken, Endpoint: t.settings.HetznerEndpoint}, err
}
