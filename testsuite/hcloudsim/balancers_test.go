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

func (r fixture) certificate() (*hcloud.Certificate, *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(r.t, err)
	template := &x509.Certificate{DNSNames: []string{"shop.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	der := noErr(x509.CreateCertificate(rand.Reader, template, template, public, private))
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyText := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: noErr(x509.MarshalPKCS8PrivateKey(private))})
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "shop.example.com"}
	trust.RootCAs.AppendCertsFromPEM(text)
	options := hcloud.CertificateCreateOpts{
		Name:        "c",
		Type:        "uploaded",
		Certificate: string(text),
		PrivateKey:  string(keyText),
	}
	return must(r.Certificate.Create(r.ctx, options)), trust
}

func (r fixture) balancer() *hcloud.LoadBalancer {
	created := must(r.LoadBalancer.Create(r.ctx, hcloud.LoadBalancerCreateOpts{
		Name:             "lb",
		LoadBalancerType: must(r.LoadBalancerType.GetByName(r.ctx, "lb11")),
		NetworkZone:      hcloud.NetworkZoneEUCentral,
	}))
	r.wait(created.Action)
	return created.LoadBalancer
}

func serviceOf(protocol hcloud.LoadBalancerServiceProtocol, port int) hcloud.LoadBalancerAddServiceOpts {
	check := &hcloud.LoadBalancerAddServiceOptsHealthCheck{
		Protocol: "tcp",
		Port:     new(8080),
		Interval: new(3 * time.Second),
		Timeout:  new(time.Minute),
		Retries:  new(2),
	}
	if protocol != "tcp" {
		check.Protocol = "http"
		check.HTTP = &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{
			Domain:   new("shop.example.com"),
			Path:     new("/"),
			Response: new("er"),
		}
	}
	return hcloud.LoadBalancerAddServiceOpts{
		Protocol:        protocol,
		ListenPort:      &port,
		DestinationPort: new(8080),
		Proxyprotocol:   new(false),
		HealthCheck:     check,
	}
}

func (r fixture) awaitHealth(b *hcloud.LoadBalancer, want ...hcloud.LoadBalancerTargetHealthStatusStatus) {
	peer.Await(r.t, fmt.Sprint("the targets to be ", want), func() bool {
		for i, target := range must(r.LoadBalancer.GetByID(r.ctx, b.ID)).Targets {
			differs := func(h hcloud.LoadBalancerTargetHealthStatus) bool { return h.Status != want[i] }
			if slices.ContainsFunc(target.HealthStatus, differs) {
				return false
			}
		}
		return true
	})
}

// slowRequest starts a request that the server holds open, and returns the body of its response.
func (r fixture) slowRequest(url string) io.Reader {
	request := noErr(http.NewRequestWithContext(r.ctx, http.MethodGet, url+"/slow", nil))
	response := noErr(new(http.Transport).RoundTrip(request)) //nolint:bodyclose // The cleanup below closes it.
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func TestLoadBalancers(t *testing.T) {
	exerciseBalancers(newFixture(t, Options{HealthInterval: 20 * time.Millisecond}))
}

func exerciseBalancers(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.LoadBalancer
	n := r.network("balanced")
	b := r.balancer()
	outer := r.server("outer", nil)
	inner := r.server("inner", privateOnly(n))
	hold := make(chan struct{})
	outerServer := r.serveName("outer", hold)
	r.serveName("inner", hold)
	add := func(s *hcloud.Server, private bool) (*hcloud.Action, *hcloud.Response, error) {
		return api.AddServerTarget(ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: s, UsePrivateIP: &private})
	}
	r.refused("load_balancer_not_attached_to_network", errorOf(add(inner, true)))
	r.succeeds(api.AttachToNetwork(ctx, b, hcloud.LoadBalancerAttachToNetworkOpts{Network: n}))
	assert.Len(t, must(r.Network.GetByID(ctx, n.ID)).LoadBalancers, 1)
	r.refused("resolve_cloud_public_targets_error", errorOf(add(inner, false)))
	r.refused("resolve_cloud_private_targets_error", errorOf(add(outer, true)))
	r.refused("ip_not_owned", errorOf(api.AddIPTarget(ctx, b, hcloud.LoadBalancerAddIPTargetOpts{
		IP: net.ParseIP("127.0.0.1"),
	})))
	r.succeeds(add(outer, false))
	r.succeeds(add(inner, true))
	r.refused("target_already_defined", errorOf(add(inner, true)))

	certificate, trust := r.certificate()
	secure := serviceOf("https", 8443)
	secure.HTTP = &hcloud.LoadBalancerAddServiceOptsHTTP{Certificates: []*hcloud.Certificate{certificate}}
	for _, service := range []hcloud.LoadBalancerAddServiceOpts{serviceOf("tcp", 8001), serviceOf("http", 8002), secure} {
		r.succeeds(api.AddService(ctx, b, service))
	}
	r.refused("source_port_already_used", errorOf(api.AddService(ctx, b, secure)))
	r.awaitHealth(b, "healthy", "healthy")
	ip := b.PublicNet.IPv4.IP.String()
	urls := []string{"http://" + ip + ":8001", "http://" + ip + ":8002", "https://" + ip + ":8443"}
	answers := func(want ...string) {
		t.Helper()
		for _, url := range urls {
			first := fetch(&http.Transport{TLSClientConfig: trust}, url)
			second := fetch(&http.Transport{TLSClientConfig: trust}, url)
			assert.ElementsMatch(t, want, []string{first, second}, url)
		}
	}
	answers("outer", "inner")
	require.NoError(t, outerServer.Close())
	r.awaitHealth(b, "unhealthy", "healthy")
	answers("inner", "inner")

	inFlight := []io.Reader{r.slowRequest(urls[0]), r.slowRequest(urls[1])}
	r.succeeds(api.RemoveServerTarget(ctx, b, inner))
	assert.Empty(t, fetch(new(http.Transport), urls[1]))
	close(hold)
	for _, body := range inFlight {
		assert.Equal(t, "inner", string(noErr(io.ReadAll(body))))
	}
	r.remove(outer)

	exerciseBalancerUpdates(r, b, inner, urls[1])
	exercisePublicInterface(r, b, urls[0])
	exerciseManagedCertificates(r)

	must(r.Certificate.Update(ctx, certificate, hcloud.CertificateUpdateOpts{Labels: relabel()}))
	assert.Len(t, must(r.Certificate.GetByID(ctx, certificate.ID)).UsedBy, 1)
	r.refused("resource_in_use", deletionError(r.Certificate.Delete(ctx, certificate)))
	r.succeeds(api.DetachFromNetwork(ctx, b, hcloud.LoadBalancerDetachFromNetworkOpts{Network: n}))
	r.succeeds(api.ChangeProtection(ctx, b, hcloud.LoadBalancerChangeProtectionOpts{Delete: new(false)}))
	r.wait(must(api.DeleteWithResult(ctx, b)).Action)
	assert.Contains(t, fetch(new(http.Transport), urls[0]), "refused")
	r.ok(r.Certificate.Delete(ctx, certificate))
	assert.Empty(t, noErr(r.Certificate.All(ctx)))
}

// exerciseBalancerUpdates changes a load balancer that has no targets. httpURL is that of its service on port 8002.
func exerciseBalancerUpdates(r fixture, b *hcloud.LoadBalancer, inner *hcloud.Server, httpURL string) {
	t := r.t
	ctx := r.ctx
	api := r.LoadBalancer
	byLabel := hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "name=inner", UsePrivateIP: new(true)}
	r.succeeds(api.AddLabelSelectorTarget(ctx, b, byLabel))
	update := hcloud.LoadBalancerUpdateServiceOpts{Protocol: "http", DestinationPort: new(8081)}
	r.succeeds(api.UpdateService(ctx, b, 8001, update))
	r.succeeds(api.DeleteService(ctx, b, 8002))
	assert.Contains(t, fetch(new(http.Transport), httpURL), "refused")
	r.succeeds(api.ChangeAlgorithm(ctx, b, hcloud.LoadBalancerChangeAlgorithmOpts{Type: "least_connections"}))
	larger := must(r.LoadBalancerType.GetByID(ctx, b.LoadBalancerType.ID+1))
	r.succeeds(api.ChangeType(ctx, b, hcloud.LoadBalancerChangeTypeOpts{LoadBalancerType: larger}))
	must(api.Update(ctx, b, hcloud.LoadBalancerUpdateOpts{Labels: relabel()}))

	b = noErr(api.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: relabelled()}))[0]
	require.Len(t, b.Targets, 1)
	assert.Equal(t, inner.ID, b.Targets[0].Targets[0].Server.Server.ID)
	assert.Equal(t, 8081, b.Services[0].DestinationPort)
	assert.Equal(t, 8080, b.Services[0].HealthCheck.Port)
	assert.Equal(t, 75, b.LoadBalancerType.MaxTargets)
}

// exercisePublicInterface takes a load balancer with private targets. url is that of its service on port 8001.
func exercisePublicInterface(r fixture, b *hcloud.LoadBalancer, url string) {
	r.succeeds(r.LoadBalancer.DisablePublicInterface(r.ctx, b))
	assert.Contains(r.t, fetch(new(http.Transport), url), "refused")
	assert.NotContains(r.t, fetch(new(http.Transport), "http://"+r.cloud.PrivateEndpoint(b.ID, 8001)), "refused")

	r.succeeds(r.LoadBalancer.EnablePublicInterface(r.ctx, b))
	assert.NotContains(r.t, fetch(new(http.Transport), url), "refused")
}

func exerciseManagedCertificates(r fixture) {
	options := hcloud.CertificateCreateOpts{Name: "managed", Type: "managed", DomainNames: []string{"*.certified.com"}}
	ordered := must(r.Certificate.CreateCertificate(r.ctx, options))
	certificate := ordered.Certificate
	assert.Equal(r.t, hcloud.CertificateStatusTypePending, certificate.Status.Issuance)
	require.ErrorContains(r.t, r.Action.WaitFor(r.ctx, ordered.Action), "dns_zone_not_found")
	assert.EqualValues(r.t, "dns_zone_not_found", must(r.Certificate.GetByID(r.ctx, certificate.ID)).Status.Error.Code)

	zone := must(r.Zone.Create(r.ctx, hcloud.ZoneCreateOpts{Name: "certified.com", Mode: "primary"}))
	r.wait(zone.Action)
	r.succeeds(r.Certificate.RetryIssuance(r.ctx, certificate))
	assert.Contains(r.t, must(r.Certificate.GetByID(r.ctx, certificate.ID)).Certificate, "BEGIN CERTIFICATE")

	r.ok(r.Certificate.Delete(r.ctx, certificate))
	r.wait(must(r.Zone.Delete(r.ctx, zone.Zone)).Action)
}

func TestANewTargetIsUnhealthyUntilItHasPassedEnoughChecks(t *testing.T) {
	r := newFixture(t, Options{HealthInterval: time.Hour})
	b := r.balancer()
	s := r.server("s", nil)
	r.serveName("s", nil)
	impatient := serviceOf("tcp", 8002)
	impatient.HealthCheck.Retries = new(1)
	r.succeeds(r.LoadBalancer.AddService(r.ctx, b, serviceOf("tcp", 8001)))
	r.succeeds(r.LoadBalancer.AddService(r.ctx, b, impatient))
	r.succeeds(r.LoadBalancer.AddServerTarget(r.ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: s}))

	url := "http://" + b.PublicNet.IPv4.IP.String()
	peer.Await(t, "the first check", func() bool { return fetch(new(http.Transport), url+":8002") == "s" })
	assert.NotEqual(t, "s", fetch(new(http.Transport), url+":8001"))
	assert.EqualValues(t, "unhealthy", must(r.LoadBalancer.GetByID(r.ctx, b.ID)).Targets[0].HealthStatus[0].Status)
}

func TestFullBalancersAndCutConnections(t *testing.T) {
	r := newFixture(t, Options{CutOnTargetRemoval: true, FullBalancerCode: "service_error"})
	b := r.balancer()
	s := r.server("s", nil)
	hold := make(chan struct{})
	defer close(hold)
	r.serveName("s", hold)
	for port := range 5 {
		r.succeeds(r.LoadBalancer.AddService(r.ctx, b, serviceOf("tcp", 8001+port)))
	}
	r.refused("service_error", errorOf(r.LoadBalancer.AddService(r.ctx, b, serviceOf("tcp", 9000))))
	r.succeeds(r.LoadBalancer.AddServerTarget(r.ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: s}))
	r.awaitHealth(b, "healthy")
	body := r.slowRequest("http://" + b.PublicNet.IPv4.IP.String() + ":8001")
	r.succeeds(r.LoadBalancer.RemoveServerTarget(r.ctx, b, s))
	_, err := io.ReadAll(body)
	assert.Error(t, err)
}
