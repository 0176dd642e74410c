package server

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// server is the entity for one server.
type server struct {
	protocol.ServerState
	sign wf.SearchAttributes
	// worker carries out ServerState.Job. It is nil until there is an unfinished one.
	worker *job
}

// Workflow holds a server's state until it is removed, and does its part in each run.
// It can continue as new in the middle of a script: the next run of it attaches to the same attempt.
func Workflow(ctx workflow.Context, state protocol.ServerState) error {
	ctx = wf.Uncancellable(ctx)
	s := &server{ServerState: state, sign: wf.SearchAttributes{Cluster: state.Cluster, Server: state.Name}}
	s.sign.State, _ = workflow.GetTypedSearchAttributes(ctx).GetKeyword(temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute))
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, s.status); err != nil {
		return err
	}
	if err := s.serveSyncs(ctx); err != nil {
		return err
	}
	workflow.Go(ctx, s.announceTasks)
	assignments := workflow.GetSignalChannel(ctx, protocol.AssignSignal)
	news := workflow.GetSignalChannel(ctx, protocol.RunUpdateSignal)
	retire := workflow.GetSignalChannel(ctx, protocol.RetireSignal)
	if s.Job != nil && !s.Job.Reported && assignments.Len() == 0 {
		s.worker = startJob(ctx, &s.ServerState)
	}
	for {
		var assignment protocol.Assignment
		var update protocol.RunUpdate
		if s.Job != nil && s.Job.Done {
			s.RestoreWorkingLogin()
		}
		switch {
		case assignments.ReceiveAsync(&assignment):
			s.accept(ctx, assignment)
		case news.ReceiveAsync(&update):
			if s.worker != nil {
				s.worker.hear(ctx, update)
			}
		case retire.ReceiveAsync(nil):
			s.dismissWorker(ctx)
			s.Removed, s.Job = true, nil
		case s.finished():
			s.describe(ctx)
			return nil
		case s.shouldHandOver(ctx):
			return workflow.NewContinueAsNewError(ctx, protocol.ServerWorkflow, s.ServerState)
		default:
			s.describe(ctx)
			err := workflow.Await(ctx, func() bool {
				return assignments.Len()+news.Len()+retire.Len() > 0 || s.finished() || s.shouldHandOver(ctx) || s.condition() != s.sign.State
			})
			if err != nil {
				return err
			}
		}
	}
}

func (s *server) idle() bool { return s.Job == nil || s.Job.Reported }

func (s *server) finished() bool { return s.Removed && s.idle() && !s.unannounced() }

// shouldHandOver holds back while an order or a report is out, whose answer must not be lost.
func (s *server) shouldHandOver(ctx workflow.Context) bool {
	if s.idleAfterWork() {
		return workflow.AllHandlersFinished(ctx)
	}
	return wf.ShouldContinueAsNew(ctx) && (s.worker == nil || !s.worker.ordering && !s.worker.reporting)
}

// idleAfterWork is when a server starts a new history. So no history that has work in it stays open for years, and
// the code that replays it can be dropped one day.
func (s *server) idleAfterWork() bool {
	return s.worker != nil && s.Job != nil && s.Job.ContinueWhenIdle && s.idle() && !s.unannounced()
}

func (s *server) status(filter protocol.StatusFilter) (protocol.ServerState, error) {
	return filter.Apply(s.ServerState), nil
}

// accept starts on an assignment. One that finds an earlier job unfinished takes over from
// it: that job's run was terminated, or the cluster would not have admitted this one.
func (s *server) accept(ctx workflow.Context, assignment protocol.Assignment) {
	if s.Job != nil && s.Job.Run.Owner.UID == assignment.Run.Owner.UID && s.Job.Run.Number >= assignment.Run.Number {
		if s.worker == nil && !s.idle() {
			s.worker = startJob(ctx, &s.ServerState)
		}
		return
	}
	s.dismissWorker(ctx)
	if assignment.Host != nil && (!assignment.Excluded || s.Host.Name == "") {
		s.SaveWorkingLogin()
		s.BackfillFacts(assignment.Steps)
		s.SetHost(*assignment.Host, assignment.Keys)
	}
	assignment.Host, assignment.Keys = nil, protocol.LoginKeys{}
	s.Removed = false
	if !s.unannounced() {
		s.LastEmittedSeq = s.LastSeq()
	}
	s.Job = &protocol.Job{
		Assignment: assignment,
		Statuses:   slices.Repeat([]dag.Status{dag.Waiting}, len(assignment.Steps)),
		StepStates: make([]protocol.StepState, len(assignment.Steps)),
	}
	s.worker = startJob(ctx, &s.ServerState)
	s.RefreshFromMarkers(assignment.Changes.Markers, s.worker.cause(ctx))
}

func (s *server) dismissWorker(ctx workflow.Context) {
	if s.worker != nil {
		s.worker.dismiss()
		s.worker.running.Wait(ctx)
		s.worker = nil
	}
}

func (s *server) condition() string {
	switch {
	case s.Removed:
		return "removed"
	case s.Job != nil && !s.Job.Done && (s.Job.Control.Paused || slices.Contains(s.Job.Statuses, dag.Paused)):
		return "paused"
	case s.Job != nil && !s.Job.Done:
		return "working"
	case s.Job != nil && s.Job.Totals().FailedServers > 0:
		return "failed"
	case slices.ContainsFunc(s.Entries, func(e ledger.Entry) bool { return e.State != ledger.Completed && !e.Dropped }):
		return "pending"
	}
	return "ready"
}

func (s *server) describe(ctx workflow.Context) {
	s.sign.Upsert(ctx, s.condition())
	workflow.SetCurrentDetails(ctx, fmt.Sprintf("Server `%s` of `%s` is %s. The `status` query has its ledger.", s.Name, s.Cluster, s.sign.State))
}
