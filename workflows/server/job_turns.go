package server

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// rolls reports whether a step would change something that is in use.
func (j *job) rolls(i int) bool {
	return j.StepStates[i].Op != "" && (j.server.InService || j.Steps[i].Disruptive || j.server.Entry(j.Steps[i].Task).State == ledger.Completed)
}

// joinRollout tells the run, once, that this server has changes to make, and under what limit.
// A step that may yet turn out to have changed counts toward the limit.
func (j *job) joinRollout() {
	var limit dag.Limit
	rolls := false
	for i, step := range j.Steps {
		if !j.Statuses[i].IsFinal() && (j.rolls(i) || j.StepStates[i].Op == "") {
			rolls, limit = rolls || j.rolls(i), limit.Stricter(step.Rollout)
		}
	}
	if rolls && !j.Excluded {
		j.joinWith(limit)
	}
}

func (j *job) joinWith(limit dag.Limit) {
	host := j.server.Host
	if j.Slot.Member == nil {
		j.Slot.JoinUnreported, j.Slot.Member = true, &rollout.Member{Pool: host.Pool, Domain: host.FailureDomain, ControlPlane: host.Role == desired.RoleControlPlane, Limit: limit}
	}
}

// takeTurn comes before the machine itself is taken down. The turn lasts through the steps that follow.
func (j *job) takeTurn(ctx workflow.Context) error {
	if j.server.HostKey == "" || j.Slot.Held {
		return j.awaitUnpaused(ctx)
	}
	// A gateway may need a turn of its own first.
	if j.Run.Operation.WorksFromDesired() {
		if err := j.awaitGateways(ctx); err != nil {
			return err
		}
	}
	limit := cmp.Or(j.Rollout, dag.Limit{Percent: desired.DefaultBatchPercent})
	for _, step := range j.Steps {
		limit = limit.Stricter(step.Rollout)
	}
	j.joinWith(limit)
	if !j.Slot.Requested {
		j.Slot.Requested, j.Slot.RequestUnreported = true, true
	}
	j.WaitingFor = "its turn in the rollout"
	if err := workflow.Await(ctx, func() bool { return j.Slot.Held || j.Control.RolloutStopped != "" }); err != nil {
		return err
	}
	j.WaitingFor = ""
	if !j.Slot.Held {
		return failure.Permanent.Errorf("left as it is: %s", j.Control.RolloutStopped)
	}
	return j.awaitUnpaused(ctx)
}

// mayStart reports whether a ready step may start now, and asks for a turn if it needs one.
func (j *job) mayStart(i int) bool {
	switch {
	case !j.rolls(i) || j.Slot.Held:
		return true
	case j.Control.RolloutStopped != "":
		j.StopReason = cmp.Or(j.StopReason, j.Control.RolloutStopped)
	case !j.Slot.Requested:
		j.joinRollout()
		j.Slot.Requested, j.Slot.RequestUnreported = true, true
	}
	return false
}

// yieldTurn gives the turn back when only waiting for other servers is left, since they may need it.
// A server that has paused on an error keeps it, which holds the rollout too.
func (j *job) yieldTurn(ctx workflow.Context) {
	busy := slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return s == dag.Active || s == dag.Paused })
	if j.Slot.Held && !busy && !j.StopsRollout && len(j.board().ReadySteps()) == 0 && j.goesOn(ctx, j.comeBack(ctx)) {
		j.Slot.Held, j.Slot.ReleaseUnreported = false, true
	}
}
