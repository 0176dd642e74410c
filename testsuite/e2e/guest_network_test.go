package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestTheApplyThatExtendsANetworkReachesAServerInTheAddedPart(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.task("os", `ip -o address show | grep " $SLIPWAY_PRIVATE_IP/"`)
	w.spec(`
hetzner: {location: fsn1, network: {range: 10.0.0.0/16, subnets: {front: 10.0.1.0/24}, nat: edge}}
servers:
  edge: {type: cx23, image: debian-12, tasks: [os]}`)
	w.ok("apply", "--yes")

	w.edit(
		"10.0.0.0/16, subnets: {front: 10.0.1.0/24", "10.0.0.0/15, subnets: {front: 10.0.1.0/24, back: 10.1.1.0/24",
		"servers:", "servers:\n  db: {type: cx23, image: debian-12, public_ip: false, subnet: back, tasks: [os]}",
	)
	w.ok("apply", "--yes")
	assert.Contains(t, readOnServer(t, cloud, "shop-edge", simhost.RoutesPath), "10.0.0.0/15 via 10.0.0.1")
	assert.NotContains(t, readOnServer(t, cloud, "shop-db", simhost.RoutesPath), "10.0.0.0/15")
	w.ok("sync", "--exit-code")
}
