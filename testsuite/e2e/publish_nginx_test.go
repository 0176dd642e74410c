package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/nginx"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestNginxCarriesEveryProtocol(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	edge := nginx.Start(t)
	names, zone := w.startKnot()
	hosts, servers := w.serversWithOwnAddresses("edge", "web-1", "web-2")
	first := w.startApp("web-1", hosts["web-1"].IP)
	front := hosts["edge"].IP
	both := []string{"web-1", "web-2"}
	w.startApp("web-2", hosts["web-2"].IP)
	certificate, key := testCertificatePEM(t)
	w.write("tls;{cert}.pem", certificate)
	w.write("key.pem", key)
	service := func(name string, port int, balancer string, more ...string) string {
		return fmt.Sprintf(`  %s:
    instances: {servers: [web-1, web-2]}
    port: %d
    load_balancer: {provider: nginx, servers: [edge], listen: public, nginx: %s, %s}
    %s
`, name, port, edge.Settings(), balancer, strings.Join(more, "\n    "))
	}
	tls := fmt.Sprintf(
		"protocol: terminated_https, certificate: %q, key: %q, ", w.path("tls;{cert}.pem"), w.path("key.pem"),
	)
	others := service("tls", appPort, tls+"port: 8002") +
		service("passed", appTLSPort, "port: 8003", "protocol: https", "health: {path: /}") +
		service("raw", appPort, "port: 8004, algorithm: least_connections") +
		service("packets", appPort, "port: 8005", "protocol: udp") +
		service("sealed", appTLSPort, tls+"port: 8006, backend_protocol: https")
	publish := func(balancer string) {
		web := service("web", appPort, balancer, "health: {path: /healthz}", "dns: {}")
		w.spec(servers + zone + "services:\n" + others + web)
	}
	publish("protocol: http, port: 8001")
	w.ok("plan").prints("create load balancer shop-web on edge", "create DNS record web.internal.example")
	assert.Empty(t, edge.Files())
	w.ok("apply", "--yes")

	require.Equal(t, []string{front}, names.Resolve("web"))
	for port, scheme := range map[int]string{8001: "http", 8002: "https", 8003: "https", 8005: "udp", 8006: "https"} {
		assert.Equal(t, both, respondingServers(scheme, names.Resolve("web")[0], port), port)
	}
	assert.Subset(t, both, respondingServers("http", front, 8004))
	status := w.service("web")
	assert.Equal(t, []string{front}, status.Records[0].Values)
	assert.Equal(t, both, status.Balancers[0].Backends)
	assert.False(t, status.Balancers[0].ObservedAt.IsZero())

	workers := edge.Workers()
	serial := names.Serial()
	w.ok("publish", "--exit-code").prints("no changes")
	w.ok("plan", "--exit-code")
	first.stop()
	w.start("publish", "--dry-run", "--exit-code").exits(3).prints("remove web-1", "refuses connections")
	assert.Equal(t, workers, edge.Workers(), "nothing was reloaded")
	assert.Equal(t, serial, names.Serial())
	first.start()

	file := edge.Dir + "/conf.d/slipway-shop-web.conf"
	written, err := os.ReadFile(file)
	require.NoError(t, err)
	edits := strings.NewReplacer("; # web-1", " down; # web-1\n\tserver 127.0.0.1:9;", ":8001", ":8009")
	edited := edits.Replace(string(written))
	require.NoError(t, os.WriteFile(file, []byte(edited), 0o600))
	w.ok("publish").prints("listen on http port 8001", "enable web-1", "remove 127.0.0.1:9")
	assertFile := func() {
		t.Helper()
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, string(written), string(content))
		assert.Equal(t, both, respondingServers("http", front, 8001))
	}
	assertFile()

	publish("protocol: terminated_https, port: 8001, certificate: /no/such.pem")
	w.fails("apply", "--yes").prints("failed its test", "cannot load certificate")
	assertFile()

	// The file moves to the stream block, and the port with it, in one reload.
	others = ""
	publish("protocol: tcp, port: 8001")
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Equal(t, []string{
		"slipway-stream.d", "modules-enabled/slipway-stream.conf", "slipway-stream.d/slipway-shop-web.conf",
	}, edge.Files())
	assert.Equal(t, both, respondingServers("http", front, 8001))

	assert.NotContains(t, w.everythingStored(address), names.Secret)
	w.ok("destroy", "--yes").prints("delete DNS record web.internal.example")
	assert.Empty(t, edge.Files())
	assert.Empty(t, names.Resolve("web"))
	assert.Empty(t, names.Records("_slipway.web", dns.TypeTXT))
	assertReplays(t, w.histories(address))
}

func TestNginxKeepsAWorkingConfigurationAndForeignFiles(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	w.serve()
	edge := nginx.Start(t)
	hosts, servers := w.serversWithOwnAddresses("edge", "web-1")
	w.startApp("web-1", hosts["web-1"].IP)
	front := hosts["edge"].IP
	publish := func(name string, port int) {
		w.spec(servers + fmt.Sprintf(`services:
  web:
    instances: {servers: [{name: web-1, port: %d}]}
    load_balancer:
      provider: nginx
      name: %s
      servers: [edge]
      listen: %s
      protocol: http
      port: %d
      nginx: %s`, appPort, name, front, port, edge.Settings()))
	}
	publish("front", 8001)
	w.ok("apply", "--yes")

	// nginx's own test passes for a port that is taken.
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", hostPort(front, 8002))
	require.NoError(t, err)
	defer taken.Close()
	publish("front", 8002)
	w.fails("apply", "--yes").prints("did not take the new configuration")
	assert.Equal(t, []string{"web-1"}, respondingServers("http", front, 8001))

	foreign := edge.Dir + "/conf.d/slipway-theirs.conf"
	require.NoError(t, os.WriteFile(foreign, []byte("# by hand\n"), 0o600))
	publish("theirs", 8001)
	w.fails("apply", "--yes", "--allow-destroy").prints("Slipway did not make it")
	assert.Equal(t, []string{"web-1"}, respondingServers("http", front, 8001),
		"the old balancer stays until its replacement works")

	publish("front", 8001)
	edge.Stop()
	w.fails("apply", "--yes").prints("nginx does not run")

	hosts["edge"].SetDown(true)
	w.ok("destroy", "--yes").prints("slipway-front.conf is still on edge")
	content, err := os.ReadFile(foreign)
	require.NoError(t, err)
	assert.Equal(t, "# by hand\n", string(content))
}
