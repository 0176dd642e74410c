package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// newDestructiveApply returns an apply whose plan destroys something, unless the request has that plan's approval.
func newDestructiveApply(t *testing.T) *fixture {
	f := newFixture(t, cluster.Apply)
	wftest.Stub(f.env, protocol.ComputeChangeSet, func(request protocol.ChangeSetRequest) (protocol.PlanSummary, error) {
		plan := f.plan
		if request.Approved != plan.ChangeSet {
			plan.Unapproved = "destroy db-0"
		}
		return plan, f.record("plan")
	})
	return f
}

func TestAnApprovalLetsTheRunPlanAgainAndGoOn(t *testing.T) {
	for name, plan := range map[string]digest.Digest{"with the plan's digest": "change-set", "with no digest": ""} {
		t.Run(name, func(t *testing.T) {
			asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
				f := newDestructiveApply(t)
				f.scope.EmitsRunEvents = true
				f.at(time.Hour, func() {
					progress := f.progress()
					assert.Equal(t, protocol.PhaseApproval, progress.Phase)
					assert.Contains(t, progress.WaitingFor, "since it would destroy db-0")
					assert.Empty(t, f.labels("write mark", "commit"))

					send(f, protocol.ApproveUpdate, protocol.Command{RequestedBy: "grace", Plan: plan})
				})

				result := f.run()

				assert.Equal(t, cluster.Succeeded, result.State)
				assert.Equal(t, "grace", result.ApprovedBy)
				assert.Equal(t, []string{"plan", "plan", "commit"}, f.labels("plan", "commit"))
				assert.Equal(t, []string{"waiting", "started", "succeeded"}, f.events)
			})
		})
	}
}

func TestTheAnswerToAnApprovalShowsThatTheWaitIsOver(t *testing.T) {
	f := newDestructiveApply(t)
	var approval *answer
	f.at(time.Hour, func() { approval = f.update(protocol.ApproveUpdate, byGrace()) })

	f.run()

	require.NoError(t, approval.err)
	want := protocol.CommandResult{Run: 7, State: cluster.Running, Phase: protocol.PhasePreflight, ApprovedBy: "grace"}
	assert.Equal(t, want, approval.result)
}

func TestAnApprovalOfAnotherPlanApprovesNothing(t *testing.T) {
	f := newDestructiveApply(t)
	wrong := protocol.Command{RequestedBy: "mallory", Plan: "another"}
	var refused *answer
	f.at(time.Hour, func() {
		f.env.SignalWorkflow(protocol.ApproveSignal, wrong)
		refused = f.update(protocol.ApproveUpdate, wrong)
	})
	f.at(2*time.Hour, func() {
		assert.Equal(t, protocol.PhaseApproval, f.progress().Phase)
		f.update(protocol.ApproveUpdate, byGrace())
	})

	assert.Equal(t, "grace", f.run().ApprovedBy)
	assert.Equal(t, failure.Permanent, failure.KindOf(refused.err))
	assert.ErrorContains(t, refused.err, "the approval is of plan another, but run 7 is waiting with plan change-set")
}

func TestAnApprovalIsRefusedIfTheRunIsNotWaitingForOne(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	var refused *answer
	f.at(time.Minute, func() { refused = f.update(protocol.ApproveUpdate, byGrace()) })

	assert.Empty(t, f.run().ApprovedBy)
	assert.ErrorContains(t, refused.err, "run 7 is not waiting for an approval")
}

func TestARunThatNobodyApprovesFailsAfterADay(t *testing.T) {
	f := newDestructiveApply(t)
	// This approval comes before there is a plan to look at.
	f.at(0, func() { f.env.SignalWorkflow(protocol.ApproveSignal, byGrace()) })

	result := f.run()

	assert.Contains(t, result.Error, "nobody approved it")
	assert.Equal(t, 24*time.Hour, result.EndedAt.Sub(result.StartedAt).Round(time.Hour))
	assert.Equal(t, []string{"release"}, f.labels("write mark", "commit", "release"))
}

func TestAPlanThatDestroysMoreAfterTheWaitIsNotCarriedOut(t *testing.T) {
	f := newDestructiveApply(t)
	f.at(time.Hour, func() {
		f.plan.ChangeSet = "larger"
		f.update(protocol.ApproveUpdate, byGrace())
	})

	assert.Contains(t, f.run().Error, "it would now also destroy db-0, which was not approved")
	assert.Empty(t, f.labels("write mark", "commit"))
}

func TestACancelEndsTheWaitForAnApproval(t *testing.T) {
	asUpdateAndAsSignal(t, func(t *testing.T, send sender) {
		f := newDestructiveApply(t)
		f.at(time.Hour, func() { send(f, protocol.CancelUpdate, byGrace()) })

		assert.Equal(t, "cancelled by grace", f.run().Error)
		assert.Equal(t, []string{"release"}, f.labels("write mark", "commit", "release"))
	})
}

func TestARunDoesNotWaitForAnApproval(t *testing.T) {
	tests := map[string]struct {
		prepare        func(*fixture)
		wantApprovedBy string
		wantError      string
	}{
		"if its request has one": {
			prepare:        func(f *fixture) { f.input.Approved = "change-set" },
			wantApprovedBy: "ada",
		},
		"if its request has one for another plan": {
			prepare:   func(f *fixture) { f.input.Approved = "older" },
			wantError: "which was not approved",
		},
		"if it is an enrollment, which no person has approved": {
			prepare: func(f *fixture) {
				f.input.Approved = "change-set"
				f.input.ExpectedDesired = "applied"
			},
		},
		"if its plan is refused anyway": {
			prepare:   func(f *fixture) { f.plan.Refusal = "db-0 is protected" },
			wantError: "db-0 is protected",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newDestructiveApply(t)
			test.prepare(f)

			result := f.run()

			assert.Equal(t, test.wantApprovedBy, result.ApprovedBy)
			assert.Equal(t, test.wantError == "", result.State == cluster.Succeeded)
			assert.Contains(t, result.Error, test.wantError)
			assert.Equal(t, []string{"plan"}, f.labels("plan"))
		})
	}
}
