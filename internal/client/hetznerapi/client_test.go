package hetznerapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/simhost"
)

// serve returns an account whose endpoint is the handler, on a loopback address.
func serve(t *testing.T, handler http.Handler) (*Clients, hetzneraccess.Account) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	key, err := seal.NewKey()
	require.NoError(t, err)
	token, err := key.Recipient().Seal([]byte("token"))
	require.NoError(t, err)

	return NewClients(key, client.MetricsNopHandler), hetzneraccess.Account{
		Access: hetzneraccess.Access{Endpoint: server.URL + "/v1", Token: token},
		Owner:  ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1},
	}
}

func open(t *testing.T, handler http.Handler) Client {
	t.Helper()
	clients, account := serve(t, handler)
	api, err := clients.Open(account)
	require.NoError(t, err)
	return api
}

func newCloud(t *testing.T) *hcloudsim.Cloud {
	t.Helper()
	cloud := hcloudsim.New(hcloudsim.Options{Dir: t.TempDir()})
	t.Cleanup(func() { assert.NoError(t, cloud.Close()) })
	return cloud
}

func createGroup(t *testing.T, api Client, name string, labels map[string]string) {
	t.Helper()
	options := hcloud.PlacementGroupCreateOpts{Name: name, Labels: labels, Type: hcloud.PlacementGroupTypeSpread}
	_, _, err := api.PlacementGroup.Create(t.Context(), options)
	require.NoError(t, err)
}

func TestErrorCodesAreClassifiedAndNeverRetried(t *testing.T) {
	tests := map[string]struct {
		kind    failure.Kind
		message string
	}{
		"rate_limit_exceeded":     {failure.RateLimited, "rate limit is used up"},
		"locked":                  {failure.NotReady, "listing servers: "},
		"conflict":                {failure.NotReady, "listing servers: "},
		"server_already_attached": {failure.NotReady, "listing servers: "},
		"service_error":           {failure.Transient, "listing servers: "},
		"no_subnet_available":     {failure.Transient, "listing servers: "},
		"resource_in_use":         {failure.Transient, "listing servers: "},
		"must_be_unassigned":      {failure.Transient, "listing servers: "},
		"server_error":            {failure.Unreachable, "listing servers: "},
		"bad_gateway":             {failure.Unreachable, "listing servers: "},
		"timeout":                 {failure.Unreachable, "listing servers: "},
		"maintenance":             {failure.Unreachable, "listing servers: "},
		"unauthorized":            {failure.Permanent, "check HCLOUD_TOKEN"},
		"forbidden":               {failure.Permanent, "needs read and write permission"},
		"resource_limit_exceeded": {failure.Permanent, "ask Hetzner for a higher limit"},
		"resource_unavailable":    {failure.Permanent, "list fallback_types"},
		"protected":               {failure.Permanent, "lift its protection"},
	}
	for code, test := range tests {
		t.Run(code, func(t *testing.T) {
			cloud := newCloud(t)
			cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: code})

			_, err := open(t, cloud).ReadServers(t.Context(), nil)

			assert.Equal(t, test.kind, failure.KindOf(err))
			require.ErrorContains(t, err, test.message)
			assert.Len(t, cloud.Requests(), 1)
		})
	}
}

func TestResponseOfAProxyIsNotReadAsAbsence(t *testing.T) {
	tests := map[string]struct {
		status      int
		contentType string
		body        string
	}{
		"a login page":            {http.StatusOK, "text/html", "<html>"},
		"JSON under another type": {http.StatusOK, "text/plain", `{"servers": []}`},
		"an empty body":           {http.StatusOK, "application/json", ""},
		"truncated JSON":          {http.StatusOK, "application/json", `{"servers": [`},
		"a 404 page":              {http.StatusNotFound, "text/html", "<html>"},
		"a 404 in other JSON":     {http.StatusNotFound, "application/json", `{"message": "no route"}`},
		"a 502 page":              {http.StatusBadGateway, "text/html", "<html>"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			api := open(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", test.contentType)
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.body)
			}))

			found, err := api.ReadServers(t.Context(), nil)
			assert.Nil(t, found)
			assert.Equal(t, failure.Unreachable, failure.KindOf(err))

			_, _, err = api.Server.GetByID(t.Context(), 1)
			assert.Equal(t, failure.Unreachable, failure.KindOf(Classify("reading", IgnoreNotFound(err))))
		})
	}
}

func TestInventoryIsWholeOrAbsent(t *testing.T) {
	for _, path := range []string{
		"servers", "servers/7", "ssh_keys", "networks", "firewalls", "placement_groups", "volumes", "floating_ips",
		"images", "images/99999", "server_types", "locations", "pricing",
	} {
		t.Run(path, func(t *testing.T) {
			cloud := newCloud(t)
			cloud.Inject(hcloudsim.Fault{Request: "GET /" + path, Code: "unavailable"})

			found, err := open(t, cloud).ReadInventory(t.Context(), []int64{7}, []int64{99999})

			assert.Nil(t, found)
			assert.Equal(t, failure.Unreachable, failure.KindOf(err))
		})
	}
}

func TestInventoryReadsEveryPageAndSetsStateMarksApart(t *testing.T) {
	cloud := newCloud(t)
	api := open(t, cloud)
	createGroup(t, api, "mark", map[string]string{ownership.LabelMark: "1-a"})
	createGroup(t, api, "web", nil)
	for i := range PageSize + 1 {
		_, public, err := simhost.NewKey()
		require.NoError(t, err)
		_, _, err = api.SSHKey.Create(t.Context(), hcloud.SSHKeyCreateOpts{Name: fmt.Sprint("key-", i), PublicKey: public})
		require.NoError(t, err)
	}

	found, err := api.ReadInventory(t.Context(), []int64{7}, nil)

	require.NoError(t, err)
	assert.Empty(t, found.Servers)
	assert.Len(t, found.SSHKeys, PageSize+1)
	require.Len(t, found.StateMarks, 1)
	require.Len(t, found.PlacementGroups, 1)
	assert.Equal(t, "web", found.PlacementGroups[0].Name)
	assert.Equal(t, "eu-central", found.Zones["fsn1"])
	assert.Positive(t, found.FindType("cx23").Prices["fsn1"])
	assert.Positive(t, found.IPv4Prices["fsn1"])
	assert.Positive(t, found.FloatingIPPrices[[2]string{"ipv4", "fsn1"}])
	assert.Equal(t, 3600, found.RateLimit.Limit)

	cloud.Inject(hcloudsim.Fault{Request: "GET /ssh_keys", Query: "page=2", Code: "unavailable"})
	found, err = api.ReadInventory(t.Context(), nil, nil)
	assert.Nil(t, found)
	assert.Equal(t, failure.Unreachable, failure.KindOf(err))
}

func TestOpenFailsWhileManyRequestsAreQueued(t *testing.T) {
	clients, account := serve(t, http.NotFoundHandler())
	api, err := clients.Open(account)
	require.NoError(t, err)
	api.limiter.queued.Store(maxQueuedRequests + 1)

	_, err = clients.Open(account)

	assert.Equal(t, failure.RateLimited, failure.KindOf(err))
	assert.Equal(t, 20*time.Second, failure.DetailOf[failure.Hint](err).RetryAfter)
}

func TestParsePorts(t *testing.T) {
	for ports, want := range map[string][2]int{"": {0, 0}, "22": {22, 22}, "80-85": {80, 85}, "any": {1, 65535}} {
		from, to := parsePorts(ports)
		assert.Equal(t, want, [2]int{from, to}, ports)
	}
}
