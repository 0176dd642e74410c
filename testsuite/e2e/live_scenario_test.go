package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// runLiveScenario builds, changes and destroys a cluster with one of every resource.
// It relies on nothing that only the stand-in has.
func (w *workstation) runLiveScenario(name string, port int) {
	run := func(args ...string) string {
		w.t.Helper()
		command := w.command(binary("slipway"), args...)
		output, err := command.CombinedOutput()
		require.NoError(w.t, err, "slipway %s\n%s", args, output)
		return string(output)
	}
	w.write("tasks/base/install.sh", `echo baked >"${SIMHOST_ROOT-}/etc/baked"`)
	w.write("tasks/store/install.sh", `cat "${SIMHOST_ROOT-}/etc/baked" >>"${SIMHOST_ROOT-}/srv/data/rows"`)
	w.write("cluster.yaml", fmt.Sprintf(`
name: %s
ssh: {key: id, port: %d}
hetzner: {location: fsn1, network: {range: 10.0.0.0/16, nat: edge}, firewall: [{port: %[2]d}]}
floating_ips: {front: {server: edge}}
images: {base: {type: cx23, image: debian-12, tasks: [base]}}
servers:
  edge: {type: cx23, image: debian-12, placement_group: all}
  db:
    type: cx23
    image: base
    public_ip: false
    placement_group: all
    tasks: [base, store]
    volumes: [{name: data, size: 10, mount: /srv/data}]
`, name, port))
	// The test's own context has ended by the time its clean-ups run.
	defer func() {
		output := run("destroy", "--yes", "--delete-volumes", "--delete-images")
		assert.Contains(w.t, output, "No resource of this cluster costs money")
	}()

	run("image", "build")
	run("apply", "--yes")
	run("plan", "--exit-code")
	w.edit("edge: {type: cx23", "edge: {type: cx33", "size: 10", "size: 11")
	run("apply", "--yes", "--allow-destroy", "--replace", "db")
	run("plan", "--exit-code")
	assert.Contains(w.t, run("ssh", "db", `cat "${SIMHOST_ROOT-}/srv/data/rows"`), "baked\nbaked\n")
	run("fip", "unassign", "front")
	run("fip", "assign", "front", "edge")
}

func TestTheLiveTestPassesOnTheStandIn(t *testing.T) {
	peer.Slow(t)
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.runLiveScenario("shop", 2222)
	assert.Empty(t, cloudResources(t, api))
}
