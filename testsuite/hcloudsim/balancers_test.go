package hcloudsim

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

func (r rig) certificate() (*hcloud.Certificate, *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(r.t, err)
	template := &x509.Certificate{DNSNames: []string{"shop.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: all(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "shop.example.com"}
	trust.RootCAs.AppendCertsFromPEM(text)
	return must(r.Certificate.Create(r.ctx, hcloud.CertificateCreateOpts{
		Name: "c", Type: "uploaded", Certificate: string(text), PrivateKey: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: all(x509.MarshalPKCS8PrivateKey(private))})),
	})), trust
}

func (r rig) balancer() *hcloud.LoadBalancer {
	made := must(r.LoadBalancer.Create(r.ctx, hcloud.LoadBalancerCreateOpts{
		Name: "lb", LoadBalancerType: must(r.LoadBalancerType.GetByName(r.ctx, "lb11")), NetworkZone: hcloud.NetworkZoneEUCentral,
	}))
	r.wait(made.Action)
	return made.LoadBalancer
}

func serviceOf(protocol hcloud.LoadBalancerServiceProtocol, port int) hcloud.LoadBalancerAddServiceOpts {
	check := &hcloud.LoadBalancerAddServiceOptsHealthCheck{Protocol: "tcp", Port: new(8080), Interval: new(3 * time.Second), Timeout: new(time.Minute), Retries: new(2)}
	if protocol != "tcp" {
		check.Protocol, check.HTTP = "http", &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{Domain: new("shop.example.com"), Path: new("/"), Response: new("er")}
	}
	return hcloud.LoadBalancerAddServiceOpts{Protocol: protocol, ListenPort: &port, DestinationPort: new(8080), Proxyprotocol: new(false), HealthCheck: check}
}

func (r rig) awaitHealth(b *hcloud.LoadBalancer, want ...hcloud.LoadBalancerTargetHealthStatusStatus) {
	peer.Await(r.t, fmt.Sprint("the targets to be ", want), func() bool {
		for i, target := range must(r.LoadBalancer.GetByID(r.ctx, b.ID)).Targets {
			if slices.ContainsFunc(target.HealthStatus, func(h hcloud.LoadBalancerTargetHealthStatus) bool { return h.Status != want[i] }) {
				return false
			}
		}
		return true
	})
}

// slowRequest returns the body of a reply that has begun.
func (r rig) slowRequest(url string) io.Reader {
	response := all(new(http.Transport).RoundTrip(all(http.NewRequestWithContext(r.ctx, http.MethodGet, url+"/slow", nil)))) //nolint:bodyclose // It is, below.
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestLoadBalancers(t *testing.T) {
	tourBalancers(newRig(t, Options{HealthInterval: 20 * time.Millisecond}))
}

func tourBalancers(r rig) {
	t, ctx, api := r.t, r.ctx, r.LoadBalancer
	n, b := r.network("balanced"), r.balancer()
	outer, inner := r.server("outer", nil), r.server("inner", privateOnly(n))
	hold := make(chan struct{})
	outerServer := r.serveName("outer", hold)
	r.serveName("inner", hold)
	add := func(s *hcloud.Server, private bool) (*hcloud.Action, *hcloud.Response, error) {
		return api.AddServerTarget(ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: s, UsePrivateIP: &private})
	}
	r.refused("load_balancer_not_attached_to_network", errorOf(add(inner, true)))
	r.done(api.AttachToNetwork(ctx, b, hcloud.LoadBalancerAttachToNetworkOpts{Network: n}))
	assert.Len(t, must(r.Network.GetByID(ctx, n.ID)).LoadBalancers, 1)
	r.refused("resolve_cloud_public_targets_error", errorOf(add(inner, false)))
	r.refused("resolve_cloud_private_targets_error", errorOf(add(outer, true)))
	r.refused("ip_not_owned", errorOf(api.AddIPTarget(ctx, b, hcloud.LoadBalancerAddIPTargetOpts{IP: net.ParseIP("127.0.0.1")})))
	r.done(add(outer, false))
	r.done(add(inner, true))
	r.refused("target_already_defined", errorOf(add(inner, true)))

	certificate, trust := r.certificate()
	secure := serviceOf("https", 8443)
	secure.HTTP = &hcloud.LoadBalancerAddServiceOptsHTTP{Certificates: []*hcloud.Certificate{certificate}}
	for _, service := range []hcloud.LoadBalancerAddServiceOpts{serviceOf("tcp", 8001), serviceOf("http", 8002), secure} {
		r.done(api.AddService(ctx, b, service))
	}
	r.refused("source_port_already_used", errorOf(api.AddService(ctx, b, secure)))
	r.awaitHealth(b, "healthy", "healthy")
	ip := b.PublicNet.IPv4.IP.String()
	urls := []string{"http://" + ip + ":8001", "http://" + ip + ":8002", "https://" + ip + ":8443"}
	answers := func(want ...string) {
		t.Helper()
		for _, url := range urls {
			assert.ElementsMatch(t, want, []string{fetch(&http.Transport{TLSClientConfig: trust}, url), fetch(&http.Transport{TLSClientConfig: trust}, url)}, url)
		}
	}
	answers("outer", "inner")
	require.NoError(t, outerServer.Close())
	r.awaitHealth(b, "unhealthy", "healthy")
	answers("inner", "inner")

	inFlight := []io.Reader{r.slowRequest(urls[0]), r.slowRequest(urls[1])}
	r.done(api.RemoveServerTarget(ctx, b, inner))
	assert.Empty(t, fetch(new(http.Transport), urls[1]))
	close(hold)
	for _, body := range inFlight {
		assert.Equal(t, "inner", string(all(io.ReadAll(body))))
	}

	r.remove(outer)
	r.done(api.AddLabelSelectorTarget(ctx, b, hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "name=inner", UsePrivateIP: new(true)}))
	r.done(api.UpdateService(ctx, b, 8001, hcloud.LoadBalancerUpdateServiceOpts{Protocol: "http", DestinationPort: new(8081)}))
	r.done(api.DeleteService(ctx, b, 8002))
	assert.Contains(t, fetch(new(http.Transport), urls[1]), "refused")
	r.done(api.ChangeAlgorithm(ctx, b, hcloud.LoadBalancerChangeAlgorithmOpts{Type: "least_connections"}))
	r.done(api.ChangeType(ctx, b, hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: must(r.LoadBalancerType.GetByID(ctx, b.LoadBalancerType.ID+1))}))
	must(api.Update(ctx, b, hcloud.LoadBalancerUpdateOpts{Labels: relabel()}))
	b = all(api.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: relabelled()}))[0]
	require.Len(t, b.Targets, 1)
	assert.Equal(t, inner.ID, b.Targets[0].Targets[0].Server.Server.ID)
	assert.Equal(t, []int{8081, 8080, 75}, []int{b.Services[0].DestinationPort, b.Services[0].HealthCheck.Port, b.LoadBalancerType.MaxTargets})

	must(r.Certificate.Update(ctx, certificate, hcloud.CertificateUpdateOpts{Labels: relabel()}))
	assert.Len(t, must(r.Certificate.GetByID(ctx, certificate.ID)).UsedBy, 1)
	r.refused("resource_in_use", deletionError(r.Certificate.Delete(ctx, certificate)))
	r.done(api.DetachFromNetwork(ctx, b, hcloud.LoadBalancerDetachFromNetworkOpts{Network: n}))
	r.done(api.ChangeProtection(ctx, b, hcloud.LoadBalancerChangeProtectionOpts{Delete: new(false)}))
	r.wait(must(api.DeleteWithResult(ctx, b)).Action)
	assert.Contains(t, fetch(new(http.Transport), urls[0]), "refused")
	r.ok(r.Certificate.Delete(ctx, certificate))
	assert.Empty(t, all(r.Certificate.All(ctx)))
}

func TestFullBalancersAndCutConnections(t *testing.T) {
	r := newRig(t, Options{CutOnTargetRemoval: true, FullBalancerCode: "service_error"})
	b, s, hold := r.balancer(), r.server("s", nil), make(chan struct{})
	defer close(hold)
	r.serveName("s", hold)
	for port := range 5 {
		r.done(r.LoadBalancer.AddService(r.ctx, b, serviceOf("tcp", 8001+port)))
	}
	r.refused("service_error", errorOf(r.LoadBalancer.AddService(r.ctx, b, serviceOf("tcp", 9000))))
	r.done(r.LoadBalancer.AddServerTarget(r.ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: s}))
	r.awaitHealth(b, "healthy")
	body := r.slowRequest("http://" + b.PublicNet.IPv4.IP.String() + ":8001")
	r.done(r.LoadBalancer.RemoveServerTarget(r.ctx, b, s))
	_, err := io.ReadAll(body)
	assert.Error(t, err)
}
