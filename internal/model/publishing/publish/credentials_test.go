package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
)

// lockedWorld accepts one set of credentials.
type lockedWorld struct {
	*model
	accepted digest.Digest
}

func (w lockedWorld) admit(order Request, do func() Outcome) Outcome {
	if order.Credentials != w.accepted && order.PreviousCredentials != w.accepted {
		return Outcome{Error: "refused"}
	}
	outcome := do()
	outcome.UsedPreviousCredentials = order.Credentials != w.accepted
	return outcome
}

func (w lockedWorld) ReconcileBalancer(order BalancerRequest) Outcome {
	return w.admit(order.Request, func() Outcome { return w.model.ReconcileBalancer(order) })
}

func (w lockedWorld) ReconcileRecord(order RecordRequest) Outcome {
	return w.admit(order.Request, func() Outcome { return w.model.ReconcileRecord(order) })
}

func TestRefusedCredentialsFailOnlyTheirApply(t *testing.T) {
	s := newScene(t)
	world := lockedWorld{model: s.model, accepted: "good"}
	apply := func(credentials digest.Digest) Report {
		s.Switch(Source{Desired: "plan", Credentials: credentials}, nil)
		return s.Reconcile(s.survey(ProbePassed, ProbePassed), world, false)
	}
	assert.Empty(t, apply("good").Errors)
	for _, wrong := range []digest.Digest{"wrong", "wrong again"} {
		assert.Len(t, apply(wrong).Errors, 2)
		assert.Empty(t, s.Reconcile(s.survey(ProbeFailed, ProbePassed), world, false).Errors)
		assert.Equal(t, []string{"s1"}, s.LoadBalancers[0].Servers)
		assert.Equal(t, []string{"192.0.2.2"}, s.values())
		assert.Contains(t, s.Blobs(), world.accepted)
	}
	world.accepted = "rotated"
	assert.Empty(t, apply("rotated").Errors)
	assert.NotContains(t, s.Blobs(), digest.Digest("good"))
}
