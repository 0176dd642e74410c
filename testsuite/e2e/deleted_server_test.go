package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestSSHAndLogsSayThatAServerHasBeenDeleted(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os")
	w.spec(`
servers:
  web: {type: cx23, image: debian-12, tasks: [os]}`)
	w.ok("apply", "--yes")
	awaitAction(t, api, must(api.Server.DeleteWithResult(t.Context(), cloudServers(t, api)[0])).Action)

	assertExplained := func(w *workstation) {
		for _, args := range [][]string{{"ssh", "web", "true"}, {"logs", "web"}} {
			failed := w.fails(args...).prints("web has been deleted at Hetzner", "slipway apply")
			assert.NotContains(t, failed.output(), "dial tcp")
		}
	}
	assertExplained(w)

	withoutToken := w.with("HCLOUD_TOKEN=")
	withoutToken.fails("ssh", "web", "true").prints("slipway sync finds out whether web has been deleted")
	w.ok("sync")
	assertExplained(withoutToken)
}
