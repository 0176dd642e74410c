package hetzner

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestAServerWithoutANetworkCostsAtMostTwoAndAHalfRequests(t *testing.T) {
	t.Parallel()
	const count = 100
	f := newFixture(t, hcloudsim.Options{BootTime: 2 * time.Second})
	f.watchTime = time.Hour

	// An apply reads the project for its plan, and again when the run begins.
	f.inventory()
	f.inventory()
	template := f.createRequest("")
	template.Options.Firewall = f.mustStep(f.ensureStep(inventory.KindFirewall)).Resource

	var servers sync.WaitGroup
	for i := range count {
		request := template
		request.Name = "shop-web-" + strconv.Itoa(i)
		ref := f.order(request)
		servers.Go(func() {
			observed, err := f.observeServer(t.Context(), ref)
			assert.NoError(t, err)
			assert.Equal(t, protocol.ProviderRunning, observed.State)
			assert.False(t, observed.Server.LacksFirewall(request.Options.Firewall.ID))
		})
	}
	servers.Wait()

	perServer := float64(len(f.cloud.Requests())) / count
	t.Logf("%.2f requests a server", perServer)
	assert.LessOrEqual(t, perServer, 2.5)
}
