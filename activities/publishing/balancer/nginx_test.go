package balancer

import (
	"context"
	"io"
	"net"
	"net/http"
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
	ip, _ := sshd.Address()
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ip+":0")
	require.NoError(t, err)
	return publish.Member{Server: name, Address: ip, Port: serveName(t, socket, name), Membership: membership}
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
	path := f.request.Balancer.NginxPath(false)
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
	path := f.request.Balancer.NginxPath(false)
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

func TestOneNginxBalancerHasHTTPAndStreamListeners(t *testing.T) {
	f, server := newNginxFixture(t)
	spec := &f.request.Balancer
	front := func(port int) string { return net.JoinHostPort(f.request.Edge.Public, strconv.Itoa(port)) }
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", f.request.Members[0].Address+":0")
	require.NoError(t, err)
	plain := desired.Listener{Port: spec.Port, Protocol: desired.HTTP, BackendProtocol: desired.HTTP}
	proxied := desired.Listener{
		Port:            spec.Port + 1,
		Protocol:        desired.TCP,
		BackendProtocol: desired.TCP,
		BackendPort:     echoFirstLine(t, socket),
		ProxyProtocol:   new(true),
	}
	spec.Listeners = []desired.Listener{plain, proxied}

	f.requireChange(publish.Create, `listen on http port \d+; listen on tcp port \d+; add a \(.*\)`)
	f.awaitAnswer("a")
	assert.Regexp(t, `^PROXY TCP4 \S+ `+f.request.Edge.Public, readFrom(t, front(proxied.Port)))

	// The port passes from one file to the other in one reload.
	plain.Port = proxied.Port
	spec.Port = proxied.Port
	spec.Listeners = []desired.Listener{plain}
	f.request.FormerFiles = []string{spec.NginxPath(true)}
	f.requireChange(publish.Update, `correct http port \d+ \(was tcp\); stop listening on http port \d+`)
	f.awaitAnswer("a")
	assert.Equal(t, []string{"conf.d/slipway-web.conf"}, server.Files())
}

func TestNginxKeepsBothFilesIfItRejectsOne(t *testing.T) {
	f, server := newNginxFixture(t)
	f.reconcile()
	spec := &f.request.Balancer
	spec.Certificate = "/no/such/certificate"
	secure := desired.Listener{Port: spec.Port + 1, Protocol: desired.TerminatedHTTPS, BackendProtocol: desired.TCP}
	spec.Listeners = append(spec.AllListeners(), secure)
	f.request.Members[0].Membership = publish.Excluded
	_, err := f.try()

	require.ErrorContains(t, err, "the configuration failed its test")
	assert.Equal(t, []string{"conf.d/slipway-web.conf"}, server.Files())
	content, err := os.ReadFile(spec.NginxPath(false))
	require.NoError(t, err)
	assert.Contains(t, string(content), "; # a\n")
}

func TestNginxRedirectsToHTTPSAndKeepsAClientOnOneInstance(t *testing.T) {
	requireWebPorts(t)
	f, _ := newNginxFixture(t)
	f.request.Members[1].Membership = publish.Included
	spec := &f.request.Balancer
	spec.Listeners = append(spec.AllListeners(), desired.Listener{Port: 443, Protocol: desired.HTTPS})
	spec.RedirectHTTP = new(true)
	spec.StickySessions = new(true)
	f.requireChange(publish.Create, ".*listen on http port 80;.*")

	front := f.request.Edge.Public
	assert.Equal(t, "https://"+front+"/cart?id=1", get(t, "http://"+front+"/cart?id=1", nil).header.Get("Location"))
	for _, port := range []int{spec.Port, 443} {
		url := "http://" + net.JoinHostPort(front, strconv.Itoa(port))
		first := get(t, url, nil).body
		require.Contains(t, []string{"a", "b"}, first)
		for range 4 {
			assert.Equal(t, first, get(t, url, nil).body)
		}
	}
}
