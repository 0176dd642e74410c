package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/peer"
)

func TestARefusedKubeconfigDoesNotReplaceAWorkingOne(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	w.ns.Node(w.ns.Name, "")
	w.kubernetes(`
node_labels: {@NS@: {a: b}}
converge: {@OWN@}`)
	w.ok("apply", "--yes")

	w.kubernetes(`
node_labels: {@NS@: {a: b}}
connect_timeout: 1ms
converge: {@OWN@}`)
	w.write("kubeconfig", w.ns.Kubeconfig(w.ns.Address, "expired"))
	w.fails("apply", "--yes").prints("refuses the kubeconfig's credentials")
	w.write("kubeconfig", w.ns.Kubeconfig("127.0.0.1:1", w.ns.AdminToken))
	w.fails("apply", "--yes").prints("cannot reach the Kubernetes API")
	w.fails("converge", "--dry-run").prints("cannot reach the Kubernetes API")

	w.ok("sync", "--exit-code")
	w.ok("node", "list").prints(w.ns.Name)
	w.ok("converge", "--cluster", "shop", "--dry-run")
	w.ok("kubeconfig").prints(w.ns.Address)
}

func TestARefusedDNSKeyDoesNotStopPublication(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	w.serve()
	names, zone := w.startKnot()
	hosts, servers := w.serversWithOwnAddresses("web-1", "web-2")
	first := w.startApp("web-1", hosts["web-1"].IP)
	w.startApp("web-2", hosts["web-2"].IP)
	const service = "services:\n  all: {instances: {servers: [web-1, web-2]}, port: %d, dns: {mode: direct_multi}}\n"
	w.spec(servers + zone + fmt.Sprintf(service, appPort))
	w.ok("apply", "--yes")

	w.write("tsig", "d3Jvbmcgd3Jvbmcgd3Jvbmc=")
	w.fails("apply", "--yes").prints("refuses key")
	first.stop()
	w.ok("publish").prints("the last apply's credentials are refused")
	assert.Equal(t, []string{hosts["web-2"].IP}, names.Resolve("all"))
	first.start()
	w.ok("sync")
	assert.Len(t, names.Resolve("all"), 2)
}
