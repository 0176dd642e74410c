package balancer

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// newWebsiteFixture asks, as an apply does, for HTTPS on port 8443 with a managed certificate for www.example.com.
func newWebsiteFixture(t *testing.T) *fixture {
	f := newHetznerFixture(t)
	f.createZone("example.com")
	f.request.RetryCertificate = true
	spec := &f.request.Balancer
	spec.Port = 8443
	spec.Protocol = desired.TerminatedHTTPS
	spec.ManagedDomains = []string{"www.example.com"}
	spec.Hetzner.BackendPort = f.startBackend()
	return f
}

func (f *fixture) createZone(name string) {
	options := hcloud.ZoneCreateOpts{Name: name, Mode: hcloud.ZoneModePrimary}
	result, response, err := f.env.API.Zone.Create(f.t.Context(), options)
	f.env.Await(result.Action, response, err)
}

func (f *fixture) certificates() []*hcloud.Certificate {
	certificates, err := f.env.API.Certificate.All(f.t.Context())
	require.NoError(f.t, err)
	return certificates
}

func TestTheLifeOfAManagedCertificate(t *testing.T) {
	f := newWebsiteFixture(t)
	const created = "order a certificate for www.example.com; lb11; listen on https port 8443; add a .*"
	url := "https://" + f.requireChange(publish.Create, created).Addresses[0] + ":8443"
	assert.Equal(t, "a", get(t, url, nil).body)

	f.request.Balancer.ManagedDomains = []string{"example.org"}
	outcome, err := f.try()
	require.ErrorContains(t, err, "no certificate was issued for example.org: DNS zone not found")
	assert.True(t, outcome.LacksCertificate)
	assert.Equal(t, []string{"www.example.com"}, get(t, url, nil).domains, "the old one serves meanwhile")

	f.createZone("example.org")
	f.request.RetryCertificate = false
	_, err = f.try()
	require.ErrorContains(t, err, "no certificate was issued", "only an apply asks Let's Encrypt again")

	f.request.RetryCertificate = true
	const replaced = `retry the certificate for example.org; correct https port 8443; delete the certificate web-\w+`
	f.requireChange(publish.Update, replaced)
	assert.Equal(t, []string{"example.org"}, get(t, url, nil).domains)

	f.request.Delete = true
	f.reconcile()
	assert.Empty(t, f.certificates())
}

func TestAReplacementTakesOverTheManagedCertificate(t *testing.T) {
	f := newWebsiteFixture(t)
	f.reconcile()
	old := f.request
	f.request.ID = ""
	f.request.Balancer.Name = "shop"
	f.requireChange(publish.Create, "lb11; listen on https port 8443; add a .*")

	f.request = old
	f.request.Delete = true
	f.reconcile()
	assert.Len(t, f.certificates(), 1)
}

func TestAnOrderWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	f := newWebsiteFixture(t)
	f.env.Cloud.Inject(hcloudsim.Fault{Request: "POST /certificates", DropResponse: true})
	outcome, err := f.try()
	require.ErrorContains(t, err, "asking for the certificate for www.example.com")
	assert.Equal(t, []string{"a"}, outcome.Servers, "the targets do not wait for it")

	f.reconcile()
	assert.Len(t, f.certificates(), 1)
	assert.Len(t, f.atHetzner().Services, 1)
}

func TestPort80PassesBetweenAListenerAndTheRedirect(t *testing.T) {
	requireWebPorts(t)
	f := newWebsiteFixture(t)
	plain := desired.Listener{Port: 80, Protocol: desired.HTTP}
	secure := desired.Listener{Port: 443, Protocol: desired.TerminatedHTTPS}
	spec := &f.request.Balancer
	spec.Listeners = []desired.Listener{plain}
	spec.ManagedDomains = nil
	front := f.reconcile().Addresses[0]

	spec.Listeners = []desired.Listener{secure}
	spec.RedirectHTTP = new(true)
	spec.ManagedDomains = []string{"example.org"}
	_, err := f.try()
	require.ErrorContains(t, err, "no certificate was issued")
	assert.Equal(t, "a", get(t, "http://"+front, nil).body, "HTTP serves until HTTPS can")

	f.createZone("example.org")
	f.requireChange(publish.Update, "retry .*; listen on https port 443; stop listening on http port 80; "+
		"correct https port 443, with a redirect from port 80")
	assert.Equal(t, "https://"+front+"/cart", get(t, "http://"+front+"/cart", nil).header.Get("Location"))
	assert.Equal(t, "a", get(t, "https://"+front, nil).body)

	spec.RedirectHTTP = nil
	assert.Empty(t, f.reconcile().Changes)

	spec.Listeners = []desired.Listener{plain, secure}
	f.requireChange(publish.Update, `correct https port 443 \(no more redirect\); listen on http port 80`)
	assert.Equal(t, "a", get(t, "http://"+front, nil).body)
}

func TestACertificateThatWasNeverIssuedGoesWhenItLeavesTheSpec(t *testing.T) {
	f := newWebsiteFixture(t)
	spec := &f.request.Balancer
	spec.ManagedDomains = []string{"example.org"}
	_, err := f.try()
	require.ErrorContains(t, err, "no certificate was issued")

	spec.Protocol = desired.HTTP
	spec.ManagedDomains = nil
	f.request.HadCertificate = true
	f.reconcile()
	assert.Empty(t, f.certificates())
}

func TestAPlanWarnsOfANameThatNoZoneCanValidate(t *testing.T) {
	f := newWebsiteFixture(t)
	assert.Empty(t, f.dryRun().Warnings)

	f.request.Balancer.ManagedDomains = []string{"*.example.com", "example.com", "myexample.com"}
	warnings := f.dryRun().Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "no primary zone for myexample.com,")

	f.request.SpecZones = []string{"myexample.com"}
	assert.Empty(t, f.dryRun().Warnings, "the apply creates that zone")
}

func TestTheDeletionOfABalancerListsItsCertificate(t *testing.T) {
	f := newWebsiteFixture(t)
	f.reconcile()
	f.request.Delete = true

	f.requireChange(publish.Delete, `.*; delete the certificate web-\w+`)
}

func TestTheCertificateOfABalancerThatIsGoneIsListedToo(t *testing.T) {
	f := newWebsiteFixture(t)
	f.reconcile()
	f.deleteByHand()
	f.request.Delete = true

	f.requireChange(publish.Update, `delete the certificate web-\w+`)
	assert.Empty(t, f.certificates())
}

func TestAPlanListsASharedCertificateWithItsLastBalancer(t *testing.T) {
	f := newWebsiteFixture(t)
	f.reconcile()
	f.request.ID = ""
	f.request.Balancer.Name = "shop"
	f.reconcile()
	f.request.Delete = true
	assert.NotContains(t, f.dryRun().Changes[0].Detail, "certificate")

	f.request.DeletedBalancers = []int64{f.atHetzner().ID}
	assert.Contains(t, f.dryRun().Changes[0].Detail, "delete the certificate")
}
