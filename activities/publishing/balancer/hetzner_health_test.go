package balancer

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// newHandoverFixture has a load balancer in front of the server a, and asks for b in its place. The health check is
// the quickest that Hetzner takes, which keeps the wait for it short.
func newHandoverFixture(t *testing.T) *fixture {
	f := newHetznerFixture(t)
	f.reconcile()
	check := &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
		Interval: new(3 * time.Second),
		Timeout:  new(time.Second),
		Retries:  new(1),
	}
	f.updateByHand(hcloud.LoadBalancerUpdateServiceOpts{HealthCheck: check})
	f.request.Members = f.request.Members[1:]
	f.request.Members[0].Membership = publish.Included
	return f
}

func TestAnOldTargetStaysUntilTheNewOneIsHealthy(t *testing.T) {
	f := newHandoverFixture(t)
	f.env.Cloud.Machine("b").PowerOff()
	outcome, err := f.try()

	require.ErrorContains(t, err, "since after 12s its health check still fails for b on port 8080")
	assert.True(t, outcome.HasOtherBackends)
	assert.Equal(t, []string{"b"}, outcome.FailingChecks)
	assert.Len(t, f.atHetzner().Targets, 2)
}

func TestAnOldTargetGoesOnceTheNewOneIsHealthy(t *testing.T) {
	f := newHandoverFixture(t)
	outcome := f.requireChange(publish.Update, `add b \(server \d+\); remove server \d+`)

	assert.Equal(t, []string{"b"}, outcome.Servers)
	assert.False(t, outcome.HasOtherBackends)
	assert.Empty(t, outcome.FailingChecks)
}

func TestANewBalancerTakesNoClientsOverWhileItsChecksFail(t *testing.T) {
	f := newHetznerFixture(t)
	f.env.Cloud.Machine("a").PowerOff()
	f.request.Preregisters = true
	assert.Equal(t, []string{"a"}, f.reconcile().FailingChecks)

	f.request.Preregisters = false
	f.request.TakesOver = true
	_, err := f.try()
	require.ErrorContains(t, err, "the service's clients stay where they are, since its health check fails for a")
}
