package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestAServerWithoutANetworkCostsAtMostTwoAndAHalfRequests(t *testing.T) {
	const servers = 100
	w, cloud, _ := withCloud(t, hcloudsim.Options{BootTime: 2 * time.Second})
	w.serve()
	w.spec(`
hetzner: {location: fsn1, firewall: [{port: 2222}]}
pools: {web: {count: 100, type: cx23, image: debian-12}}`)

	w.ok("apply", "--yes")

	perServer := float64(len(cloud.Requests())) / servers
	t.Logf("%.2f requests a server", perServer)
	assert.LessOrEqual(t, perServer, 2.5)
}
