package balancer

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func (f *fixture) setProtectionByHand(protect bool) {
	options := hcloud.LoadBalancerChangeProtectionOpts{Delete: &protect}
	f.env.Await(f.env.API.LoadBalancer.ChangeProtection(f.t.Context(), f.atHetzner(), options))
}

func TestAProtectedBalancerCanBeDeletedOnlyBySlipway(t *testing.T) {
	f := newHetznerFixture(t)
	f.request.Protect = true
	f.requireChange(publish.Create, "lb11; protect it from deletion; .*")

	_, _, err := f.env.API.LoadBalancer.DeleteWithResult(t.Context(), f.atHetzner())
	require.True(t, hcloud.IsError(err, hcloud.ErrorCodeProtected), err)

	f.request.Protect = false
	f.setProtectionByHand(false)
	f.requireChange(publish.Update, "protect it from deletion")
	assert.True(t, f.atHetzner().Protection.Delete)

	f.request.Delete = true
	f.requireChange(publish.Delete, ".*; lift its delete protection")
	assert.Nil(t, f.atHetzner())
}

func TestAProtectionThatWasSetByHandIsNotTakenOver(t *testing.T) {
	f := newHetznerFixture(t)
	f.reconcile()
	f.setProtectionByHand(true)

	f.request.Protect = true
	assert.Empty(t, f.reconcile().Changes)

	f.request.Delete = true
	_, err := f.try()
	require.ErrorContains(t, err, "it is protected at Hetzner")
}
