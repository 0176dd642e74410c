package balancer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
)

// fixture holds a request that a test changes between calls, as a user would change the spec.
type fixture struct {
	t          *testing.T
	env        *activitytest.Env
	reconciler Reconciler
	request    publish.BalancerRequest
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	env := activitytest.New(t)
	f := &fixture{t: t, env: env}
	f.reconciler.Credentials = credentials.Resolver{Blobs: env.Blobs, Key: env.Key, Hetzner: env.HetznerClients}
	f.request.Owner = activitytest.Owner()
	f.request.Credentials = env.StoreCredentials(activitytest.Token, map[string]string{"lb": activitytest.Token})
	return f
}

func (f *fixture) try() (publish.Outcome, error) {
	return activitytest.Run(f.t, f.reconciler.Reconcile, f.request)
}

// reconcile keeps the load balancer's ID for the next request, as the publisher does.
func (f *fixture) reconcile() publish.Outcome {
	f.t.Helper()
	outcome, err := f.try()
	require.NoError(f.t, err)
	f.request.ID = outcome.ID
	return outcome
}

func (f *fixture) dryRun() publish.Outcome {
	f.t.Helper()
	request := f.request
	request.DryRun = true
	outcome, err := activitytest.Run(f.t, f.reconciler.Reconcile, request)
	require.NoError(f.t, err)
	return outcome
}

// requireChange checks that a dry run predicts one change, that a real run makes the same, and that a second finds
// nothing left to do. wantDetail is a regular expression.
func (f *fixture) requireChange(wantAction publish.Action, wantDetail string) publish.Outcome {
	f.t.Helper()
	predicted := f.dryRun()
	outcome := f.reconcile()

	require.Len(f.t, outcome.Changes, 1)
	assert.Equal(f.t, wantAction, outcome.Changes[0].Action)
	assert.Regexp(f.t, "^"+wantDetail+"$", outcome.Changes[0].Detail)
	assert.Equal(f.t, outcome.Changes, predicted.Changes)
	assert.Empty(f.t, f.reconcile().Changes)
	return outcome
}

func TestAnUnknownProviderIsRefused(t *testing.T) {
	f := newFixture(t)
	f.request.Balancer = desired.Balancer{Provider: "haproxy", Name: "web"}
	_, err := f.try()

	require.ErrorContains(t, err, `no load balancer provider "haproxy"`)
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
}
