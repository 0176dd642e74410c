package tasks

import (
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
)

// Steps is a job's steps, with how far each has got. A step is identified by its index.
type Steps struct {
	list           []dag.Step
	progress       *protocol.TaskProgress
	barrierResults func() dag.BarrierResults
	maxParallel    int
}

// Stop keeps any further step from starting. The first reason is the one that is kept.
func (s *Steps) Stop(reason string) {
	if s.progress.StopReason == "" {
		s.progress.StopReason = reason
	}
}

// IsStopped reports whether no further step will start.
func (s *Steps) IsStopped() bool {
	return s.progress.StopReason != ""
}

// AreSucceeding reports whether no step has failed or has an unknown outcome, and nothing has stopped the steps.
func (s *Steps) AreSucceeding() bool {
	return !s.IsStopped() && !s.anyIs(dag.Failed) && !s.anyIs(dag.Unknown)
}

// AreFinal reports whether the job will do no more about any step.
func (s *Steps) AreFinal() bool {
	isUnfinished := func(status dag.Status) bool { return !status.IsFinal() }
	return !slices.ContainsFunc(s.progress.Statuses, isUnfinished)
}

// AnyBlocked reports whether a step cannot run because a dependency did not complete.
func (s *Steps) AnyBlocked() bool {
	return s.anyIs(dag.Blocked)
}

// OnlyUninstall reports whether the job uninstalls something, and does nothing else.
func (s *Steps) OnlyUninstall() bool {
	uninstalls := false
	for _, state := range s.progress.StepStates {
		switch {
		case state.Op.Uninstalls():
			uninstalls = true
		case state.Op != "":
			return false
		}
	}
	return uninstalls
}

func (s *Steps) anyIs(status dag.Status) bool {
	return slices.Contains(s.progress.Statuses, status)
}

func (s *Steps) status(i int) dag.Status {
	return s.progress.Statuses[i]
}

func (s *Steps) setStatus(i int, status dag.Status) {
	s.progress.Statuses[i] = status
}

func (s *Steps) state(i int) *protocol.StepState {
	return &s.progress.StepStates[i]
}

// isUndecided reports whether a step's operation depends on a probe, or on a comparison of its inputs.
func (s *Steps) isUndecided(i int) bool {
	return s.state(i).Op == ""
}

// indexOf returns a task's step, or -1 if the job has none for it.
func (s *Steps) indexOf(task string) int {
	return slices.IndexFunc(s.list, func(step dag.Step) bool { return step.Task == task })
}

// fail ends a step that will not be retried, as its on_error says.
func (s *Steps) fail(i int) {
	step := s.list[i]
	s.setStatus(i, dag.Failed)
	switch step.OnError {
	case dag.Stop:
		s.Stop(step.Task + " failed, and its on_error is stop")
	case dag.Pause:
		s.setStatus(i, dag.Paused)
	case dag.Continue:
	}
}

func (s *Steps) scheduler() dag.Scheduler {
	return dag.Scheduler{
		Steps:          s.list,
		Statuses:       s.progress.Statuses,
		BarrierResults: s.barrierResults(),
		MaxParallel:    s.maxParallel,
	}
}
