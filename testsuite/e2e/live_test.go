//go:build live

package e2e

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/testsuite/livetest"
)

// TestLive spends real money. It is built only by make live-test.
func TestLive(t *testing.T) {
	w := newWorkstation(t)
	name := "live-" + strconv.FormatInt(time.Now().Unix(), 36)
	t.Logf("Should this test be killed, delete what has the label slipway/cluster=%s or %s=%[1]s.",
		name, livetest.ProbeLabel)

	w.runLiveScenario(liveScenario{
		name: name,
		// Hetzner takes any domain that no other customer has. Nothing is delegated to the zone.
		zone:    "slipway-" + name + ".com",
		sshPort: 22,
		api: livetest.Config{
			Endpoint: cmp.Or(os.Getenv("HCLOUD_ENDPOINT"), hcloud.Endpoint),
			Token:    os.Getenv("HCLOUD_TOKEN"),
			Path:     binary("live-transcript.jsonl"),
			Interval: time.Second,
		},
		hasRealServers: true,
	})
}
