package hcloudsim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func start(t *testing.T, options Options) (*Cloud, *hcloud.Client) {
	t.Helper()
	options.Dir = t.TempDir()
	cloud := New(options)
	server := httptest.NewServer(cloud)
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations())
	})
	return cloud, hcloud.NewClient(
		hcloud.WithEndpoint(server.URL+"/v1"),
		hcloud.WithToken("any"),
		hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(10 * time.Millisecond)}),
	)
}

func serverOpts(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name:       name,
		ServerType: &hcloud.ServerType{Name: "cax11"},
		Image:      &hcloud.Image{Name: "debian-12"},
		Labels:     map[string]string{"name": name},
		UserData:   "#cloud-config\nwrite_files: [{path: /etc/ssh/sshd_config.d/port.conf, content: Port 2222}]",
	}
}

func TestServerLifecycle(t *testing.T) {
	_, api := start(t, Options{ActionTime: 5 * time.Millisecond})
	ctx := t.Context()
	created, _, err := api.Server.Create(ctx, serverOpts("a"))
	require.NoError(t, err)
	assert.Equal(t, hcloud.ServerStatusInitializing, created.Server.Status)
	assert.Equal(t, hcloud.ActionStatusRunning, created.Action.Status)
	assert.NotEmpty(t, created.RootPassword)
	require.NoError(t, api.Action.WaitFor(ctx, append(created.NextActions, created.Action)...))

	server, _, err := api.Server.GetByName(ctx, "a")
	require.NoError(t, err)
	assert.Equal(t, hcloud.ServerStatusRunning, server.Status)
	assert.Equal(t, hcloud.ArchitectureARM, server.Image.Architecture)

	deletion, _, err := api.Server.DeleteWithResult(ctx, server)
	require.NoError(t, err)
	require.NoError(t, api.Action.WaitFor(ctx, deletion.Action))
	server, _, err = api.Server.GetByID(ctx, server.ID)
	require.NoError(t, err)
	assert.Nil(t, server)
}

func TestErrorCodes(t *testing.T) {
	_, api := start(t, Options{ActionTime: time.Hour})
	created, _, err := api.Server.Create(t.Context(), serverOpts("a"))
	require.NoError(t, err)
	refused := func(code hcloud.ErrorCode, status int, response *hcloud.Response, err error) {
		t.Helper()
		assert.True(t, hcloud.IsError(err, code), "%v", err)
		assert.Equal(t, status, response.StatusCode)
	}
	_, response, err := api.Server.Create(t.Context(), serverOpts("a"))
	refused(hcloud.ErrorCodeUniquenessError, 409, response, err)
	_, response, err = api.Server.Create(t.Context(), serverOpts("under_score"))
	refused(hcloud.ErrorCodeInvalidInput, 422, response, err)
	_, response, err = api.Server.DeleteWithResult(t.Context(), created.Server)
	refused(hcloud.ErrorCodeLocked, 423, response, err)
}

func TestPagesSelectorsAndFaults(t *testing.T) {
	cloud, api := start(t, Options{ActionTime: time.Hour})
	for i := range 60 {
		_, _, err := api.Server.Create(t.Context(), serverOpts(fmt.Sprint("s", i)))
		require.NoError(t, err)
	}
	for perPage, want := range map[int]int{0: 25, 7: 7, 500: 50} {
		servers, response, err := api.Server.List(t.Context(), hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{PerPage: perPage},
		})
		require.NoError(t, err)
		assert.Len(t, servers, want)
		assert.Equal(t, 2, response.Meta.Pagination.NextPage)
	}
	matches := map[string]int{
		"":                          60,
		"name":                      60,
		"!name":                     0,
		"name=s1":                   1,
		"name==s1":                  1,
		"name!=s1":                  59,
		"name in (s1, s2),name!=s2": 1,
		"name notin (s1,s2)":        58,
	}
	for selector, want := range matches {
		servers, err := api.Server.AllWithOpts(t.Context(), hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{LabelSelector: selector},
		})
		require.NoError(t, err)
		assert.Len(t, servers, want, selector)
	}

	injected := httptest.NewRecorder()
	cloud.ServeHTTP(injected, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/faults",
		strings.NewReader(`{"request": "GET /servers", "query": "page=2", "code": "timeout", "times": 2}`)))
	require.Equal(t, http.StatusNoContent, injected.Code)
	for _, fails := range []bool{true, true, false} {
		_, err := api.Server.All(t.Context())
		assert.Equal(t, fails, hcloud.IsError(err, hcloud.ErrorCodeTimeout))
	}
}

func TestRateLimit(t *testing.T) {
	now := time.Unix(1000, 0)
	b := rateLimiter{limit: 2}
	for _, c := range []struct {
		wait      time.Duration
		remaining int
		allowed   bool
	}{{0, 1, true}, {0, 0, true}, {0, 0, false}, {time.Second, 0, true}, {0, 0, false}, {time.Hour, 1, true}} {
		now = now.Add(c.wait)
		remaining, allowed := b.take(now)
		assert.Equal(t, c.remaining, remaining)
		assert.Equal(t, c.allowed, allowed)
	}

	_, api := start(t, Options{})
	_, response, err := api.Location.List(t.Context(), hcloud.LocationListOpts{})
	require.NoError(t, err)
	assert.Equal(t, 3600, response.Meta.Ratelimit.Limit)
	assert.Equal(t, 3599, response.Meta.Ratelimit.Remaining)
}
