package run_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

const never = 1000

// newKubernetesDestroy returns a destroy whose cloud controller needs this many checks to delete its load balancer.
func newKubernetesDestroy(t *testing.T, checks int) *fixture {
	f := newFixture(t, cluster.Destroy)
	withHetzner(f)
	f.scope.Publishes = true
	f.plan.SetupSteps = 1
	f.plan.RemovalSteps = 1
	f.plan.DeletesServices = true
	answer := func(request protocol.DeleteServicesRequest) (result protocol.DeleteServicesResult, err error) {
		if request.Release {
			return result, f.record("services released")
		}
		checks--
		if checks > 0 {
			result.Pending = []string{"web/ingress"}
		}
		return result, f.record("services deleted")
	}
	wftest.Stub(f.env, protocol.DeleteServices, answer)
	return f
}

func TestADestroyDeletesServicesWhileTheAPIIsThereAndGoesOnIfThatFails(t *testing.T) {
	tests := map[string]struct {
		checks   int
		err      error
		wantNote string
	}{
		"the controller works": {checks: 3},
		"the controller is dead": {
			checks:   never,
			wantNote: "after 2m of waiting for the cloud controller to delete the load balancer of web/ingress",
		},
		"the API is down": {
			err:      failure.Unreachable.Errorf("no route"),
			wantNote: "after 2m of waiting for Kubernetes: no route",
		},
		"the kubeconfig is unusable": {err: failure.Permanent.Errorf("no such context"), wantNote: "no such context"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newKubernetesDestroy(t, test.checks)
			f.errors["services deleted"] = test.err

			result := f.run()

			assert.Equal(t, cluster.Succeeded, result.State)
			want := []string{"step 0", "services deleted", "publisher unpublish", "assign destroy [0]", "step 1"}
			assert.Equal(t, want, slices.Compact(f.labels("step", "services", "publisher unpublish", "assign")))
			assert.Contains(t, strings.Join(result.Notes, "\n"), test.wantNote)
			assert.Equal(t, test.wantNote == "", len(result.Notes) == 0)
		})
	}
}

func TestADestroyThatStopsBeforeTheServersReleasesTheServices(t *testing.T) {
	tests := map[string]func(*fixture){
		"a cancel": func(f *fixture) {
			f.at(time.Minute, func() { f.env.SignalWorkflow(protocol.CancelSignal, byGrace()) })
		},
		"a failure to unpublish": func(f *fixture) { f.fail("publisher unpublish", "the zone refuses") },
	}
	for name, stop := range tests {
		t.Run(name, func(t *testing.T) {
			f := newKubernetesDestroy(t, never)
			stop(f)

			assert.NotEqual(t, cluster.Succeeded, f.run().State)
			assert.Equal(t, []string{"services deleted", "services released"}, slices.Compact(f.labels("services", "assign")))
		})
	}
}
