package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func planOf(action changeset.Action) changeset.ChangeSet {
	return changeset.ChangeSet{Changes: []changeset.Change{{Action: action}}}
}

func TestWhatIsAskedBeforeARun(t *testing.T) {
	asks := Approval{Question: "Apply?"}
	for name, test := range map[string]struct {
		approval   Approval
		plan       changeset.ChangeSet
		request    protocol.Request
		assumesYes bool

		question      string
		isNothingToDo bool
	}{
		"a change":                     {approval: asks, plan: planOf(changeset.Create), question: "Apply?"},
		"a change without a question":  {plan: planOf(changeset.Create)},
		"a deletion always asks":       {plan: planOf(changeset.Delete), question: "Go ahead?"},
		"an empty plan":                {approval: asks, isNothingToDo: true},
		"an empty plan with --yes":     {approval: asks, assumesYes: true, isNothingToDo: true},
		"verifying hosts needs --yes":  {approval: Approval{VerifyHosts: true}, isNothingToDo: true},
		"verifying hosts with --yes":   {approval: Approval{VerifyHosts: true}, assumesYes: true},
		"an empty plan with --force":   {request: protocol.Request{Flags: protocol.Flags{Force: true}}},
		"an empty destroy":             {request: protocol.Request{Operation: cluster.Destroy}},
		"a host that has not answered": {plan: changeset.ChangeSet{Unreachable: []string{"a"}}, question: "Go ahead?"},
		"an empty plan with Kubernetes": {
			approval: Approval{WaitsForKubernetes: true},
			question: "Wait for Kubernetes to converge?",
		},
	} {
		t.Run(name, func(t *testing.T) {
			question, err := test.approval.questionFor(&test.plan, test.request, test.assumesYes)
			assert.Equal(t, test.question, question)
			if test.isNothingToDo {
				assert.ErrorIs(t, err, errNothingToDo)
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestNoAnswerApprovesARefusalOrAnUnallowedLoss(t *testing.T) {
	refused := changeset.ChangeSet{Refusals: []string{"it is protected"}}
	assert.ErrorContains(t, Approval{}.checkAllowed(&refused), "it is protected")
	assert.ErrorContains(t, Approval{RefuseLosses: true}.checkAllowed(&refused), "it is protected")

	loss := changeset.ChangeSet{Changes: []changeset.Change{{Action: changeset.Delete, Kind: "server", Name: "a"}}}
	assert.ErrorContains(t, Approval{RefuseLosses: true}.checkAllowed(&loss), "--allow-destroy")
	assert.NoError(t, Approval{}.checkAllowed(&loss))
}
