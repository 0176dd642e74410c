package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestOneApplyGivesAWebsiteItsZoneAndItsCertificate(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{HealthInterval: 50 * time.Millisecond})
	w.serve()
	w.tasks("app")
	w.spec(fmt.Sprintf(`
hetzner: {location: fsn1}
pools: {web: {count: 1, type: cx23, image: debian-12, tasks: [app]}}
dns: {example.com: {provider: hetzner}}
services:
  www:
    instances: {pool: web}
    port: %d
    drain: 0
    dns: {}
    load_balancer:
      provider: hetzner
      managed_certificate: true
      listeners: [{port: 8001}, {port: 8002, protocol: terminated_https}]
`, appPort))
	w.ok("plan").prints("order a certificate for www.example.com", "listen on https port 8002")
	w.applyWithApps(api, func() {}, "web-1").exits(0)

	balancer := cloudBalancer(t, api, "shop-www")
	front := balancer.PublicNet.IPv4.IP.String()
	assert.Equal(t, balancerRecords("www", balancer), zoneLines(t, api))
	assert.Equal(t, []string{"web-1"}, respondingServers("http", front, 8001))

	certificates, err := api.Certificate.All(t.Context())
	require.NoError(t, err)
	require.Len(t, certificates, 1)
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "www.example.com"}
	trust.RootCAs.AppendCertsFromPEM([]byte(certificates[0].Certificate))
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	assert.Equal(t, "web-1", responseFrom(browser, "https://"+hostPort(front, 8002)))

	byHand := hcloud.LoadBalancerUpdateServiceOpts{Proxyprotocol: new(true)}
	actionWaiter(t, api)(api.LoadBalancer.UpdateService(t.Context(), balancer, 8001, byHand))
	w.ok("sync", "--exit-code")
	assert.True(t, cloudBalancer(t, api, "shop-www").Services[0].Proxyprotocol)

	w.ok("destroy", "--yes")
	certificates, err = api.Certificate.All(t.Context())
	require.NoError(t, err)
	assert.Empty(t, certificates)
}
