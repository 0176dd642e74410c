package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/nginx"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestADeadBackendLeavesDNSAtTheNextSyncAndComesBack(t *testing.T) {
	w := withHost(t)
	w.serve()
	names, zone := w.startKnot()
	hosts, servers := w.serversWithOwnAddresses("web-1", "web-2")
	one := hosts["web-1"].IP
	two := hosts["web-2"].IP
	first := w.startApp("web-1", one)
	w.startApp("web-2", two)
	apply := func(sync string) {
		w.spec(servers + zone + fmt.Sprintf(`services:
  web: {instances: {servers: [web-1, web-2], ip: private}, port: %d, dns: {mode: direct_multi}}
%s`, appPort, sync))
		w.ok("apply", "--yes")
	}
	withdrawal := fmt.Sprintf("publication DNS record web.internal.example: change: A %s (was ", two)
	apply("sync: {repair: []}")
	first.stop()
	reported := w.sync(3).findings()
	require.Len(t, reported, 1)
	assert.Contains(t, reported[0], withdrawal)
	assert.Equal(t, sorted(one, two), names.Resolve("web"))

	first.start()
	apply("")
	serial := names.Serial()
	w.sync(0)
	first.stop()
	connections := w.host.Connections()
	w.sync(0, "--skip-ssh")
	assert.Equal(t, connections, w.host.Connections())
	assert.Equal(t, serial, names.Serial())
	assert.Equal(t, []string{reported[0] + " (repaired)"}, w.sync(3).findings())
	assert.Equal(t, []string{two}, names.Resolve("web"))
	first.start()
	w.sync(3)
	assert.Equal(t, sorted(one, two), names.Resolve("web"))

	// A scheduled sync does the same, also while a run waits.
	apply("sync: {every: 1s}")
	w.task("slow", "hold go")
	w.write("cluster.yaml", strings.Replace(w.read("cluster.yaml"), "web-2: {", "web-2: {tasks: [slow], ", 1))
	held := w.start("apply", "--yes")
	w.awaitStart("web-2/slow")
	first.stop()
	peer.Await(t, "web-1 to leave DNS", func() bool { return slices.Equal([]string{two}, names.Resolve("web")) })
	first.start()
	peer.Await(t, "web-1 to come back", func() bool { return len(names.Resolve("web")) == 2 })
	w.release("go")
	held.exits(0)
}

func TestPublicationRepeatsWhileTheGatesWait(t *testing.T) {
	w := withKubernetes(t)
	w.startHost()
	w.serve()
	edge := nginx.Start(t)
	hosts, servers := w.serversWithOwnAddresses("edge", "web-1")
	w.startApp("web-1", hosts["web-1"].IP)
	w.write("trace/broken-web-1", "")
	w.spec(servers + w.expand(fmt.Sprintf(`
services:
  web:
    instances: {servers: [web-1]}
    port: %d
    protocol: http
    health: {path: /, wait: 0}
    load_balancer: {provider: nginx, servers: [edge], listen: public, port: 8001, nginx: %s}
kubernetes:
  kubeconfig: {file: kubeconfig}
  converge: {@OWN@, services: {@POLL@, checks: [{name: shop, url: "http://%s:8001/"}]}}`,
		appPort, edge.Settings(), hosts["edge"].IP,
	)))
	apply := w.start("apply", "--yes").prints("status 502")
	require.NoError(t, os.Remove(w.path("trace/broken-web-1")))
	apply.exits(0).prints("add web-1")
	assert.NotContains(t, apply.stdout.String(), "unhealthy", "the result is that of the last reconcile")
}
