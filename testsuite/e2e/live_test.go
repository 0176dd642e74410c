//go:build live

package e2e

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// TestLive spends real money. It is built only by make live-test.
func TestLive(t *testing.T) {
	w := newWorkstation(t)
	endpoint := cmp.Or(os.Getenv("HCLOUD_ENDPOINT"), hcloud.Endpoint)
	w.env = append(w.env, "HCLOUD_ENDPOINT="+endpoint, "HCLOUD_TOKEN="+os.Getenv("HCLOUD_TOKEN"))
	name := "live-" + strconv.FormatInt(time.Now().Unix(), 36)
	t.Logf("Should this test be killed, delete what has the label slipway/cluster=%s.", name)
	w.runLiveScenario(name, 22)
}
