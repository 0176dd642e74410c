package balancer

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/testsuite/nginx"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

// newNginxFixture asks a real nginx, behind a real sshd, to send HTTP to the instance a. The instance b is excluded.
func newNginxFixture(t *testing.T) (*fixture, *nginx.Server) {
	f := newFixture(t)
	server := nginx.Start(t)
	f.reconciler.NginxHosts = startHost(f)

	ip, port := sshd.Address()
	f.request.Edge = publish.Server{Name: "edge", StateName: "edge", Public: ip}
	f.request.Members = []publish.Member{startInstance(t, "a", publish.Included), startInstance(t, "b", publish.Excluded)}
	f.request.Balancer = desired.Balancer{
		Provider:        desired.ProviderNginx,
		Name:            "web",
		Port:            port,
		Protocol:        desired.HTTP,
		BackendProtocol: desired.HTTP,
		Algorithm:       "round_robin",
		Nginx: desired.Nginx{
			Listen:    "public",
			Command:   []string{peer.Find(t, "nginx"), "-c", server.Dir + "/nginx.conf"},
			PIDFile:   server.Dir + "/pid",
			HTTPDir:   server.Dir + "/conf.d",
			StreamDir: server.Dir + "/slipway-stream.d",
			MainDir:   server.Dir + "/modules-enabled",
		},
	}
	return f, server
}

func startHost(f *fixture) NginxHosts {
	private, public, err := simhost.NewKey()
	require.NoError(f.t, err)
	host := sshd.Start(f.t, public)
	var hostKey hostkey.Key
	require.NoError(f.t, hostKey.UnmarshalText([]byte(host.HostKey)))

	target := sshtarget.Target{
		Hop: sshtarget.Hop{
			Address: host.IP,
			Port:    host.Port,
			User:    host.User,
			Key:     sshtarget.LoginKey{Private: f.env.Seal(private)},
			Trust:   hostkey.Trust{Keys: []hostkey.Key{hostKey}},
		},
		Dir: f.t.TempDir(),
	}
	return NginxHosts{
		Nginx:  ssh.NewNginx(sshconn.NewPool(sshconn.Keyring{Key: f.env.Key})),
		Target: func(context.Context, string, string) (sshtarget.Target, error) { return target, nil },
	}
}

// startInstance starts an HTTP server that answers with its name.
func startInstance(t *testing.T, name string, membership publish.Membership) publish.Member {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, name)
	}))
	t.Cleanup(server.Close)

	address, _ := server.Listener.Addr().(*net.TCPAddr)
	return publish.Member{Server: name, Address: address.IP.String(), Port: address.Port, Membership: membership}
}

// awaitAnswer waits until a client of the load balancer reaches an instance. Old workers serve briefly after a reload.
func (f *fixture) awaitAnswer(want string) {
	url := "http://" + net.JoinHostPort(f.request.Edge.Public, strconv.Itoa(f.request.Balancer.Port))
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, url, nil)
	require.NoError(f.t, err)

	peer.Await(f.t, "an answer from "+want, func() bool {
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return err == nil && string(body) == want
	})
}

func TestTheLifeOfAnNginxBalancer(t *testing.T) {
	f, server := newNginxFixture(t)
	outcome := f.requireChange(publish.Create, `listen on http port \d+; add a \(.*\)`)
	assert.Equal(t, []string{f.request.Edge.Public}, outcome.Addresses)
	f.awaitAnswer("a")

	f.request.Members[0].Membership = publish.Excluded
	f.request.Members[1].Membership = publish.Included
	outcome = f.requireChange(publish.Update, `add b \(.*\); remove a \(.*\)`)
	assert.Equal(t, []string{"b"}, outcome.Servers)
	f.awaitAnswer("b")

	f.request.Delete = true
	f.requireChange(publish.Delete, f.request.Edge.Public)
	assert.Empty(t, server.Files())
}

func TestAnEditToAnNginxFileIsUndone(t *testing.T) {
	f, _ := newNginxFixture(t)
	f.reconcile()
	path := f.request.Balancer.NginxConfigPath()
	original, err := os.ReadFile(path)
	require.NoError(t, err)
	edited := strings.Replace(string(original), " 2m;", " 3m;", 1)
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))

	f.requireChange(publish.Update, "rewrite its configuration")
	restored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(original), string(restored))
}

func TestAnNginxFileOfSomeoneElseIsLeftAlone(t *testing.T) {
	f, _ := newNginxFixture(t)
	path := f.request.Balancer.NginxConfigPath()
	require.NoError(t, os.WriteFile(path, []byte("# mine\n"), 0o600))
	_, err := f.try()
	require.ErrorContains(t, err, "Slipway did not make it")

	f.request.Delete = true
	assert.Equal(t, publish.Forget, f.reconcile().Changes[0].Action)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "# mine\n", string(content))
}

func TestAStoppedNginxSendsClientsNowhere(t *testing.T) {
	f, server := newNginxFixture(t)
	f.reconcile()
	server.Stop()
	outcome, err := f.try()

	require.ErrorContains(t, err, "nginx does not run")
	assert.True(t, outcome.Down)
	assert.Empty(t, outcome.Servers)
}

func TestAnNginxOnAServerThatCannotBeLoggedInTo(t *testing.T) {
	f := newFixture(t)
	f.request.Balancer = desired.Balancer{Provider: desired.ProviderNginx, Name: "web", Port: 80}
	f.request.Edge = publish.Server{Name: "edge"}

	assert.Equal(t, publish.Create, f.dryRun().Changes[0].Action, "a plan shows it before its server exists")
	_, err := f.try()
	require.ErrorContains(t, err, "no run has reached this server yet")

	f.request.Edge.Gone = true
	f.request.Delete = true
	assert.Empty(t, f.reconcile().Changes, "it has gone with its server")
}
