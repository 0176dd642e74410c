package health

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func TestProbes(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/hang":
			// An answer to a cancelled request could still reach the client.
			<-t.Context().Done()
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case r.URL.Path == "/broken", r.URL.Path == "/named" && r.Host != "shop.example.com":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	plain := httptest.NewServer(handler)
	t.Cleanup(plain.Close)
	secure := httptest.NewTLSServer(handler)
	t.Cleanup(secure.Close)
	closed := httptest.NewServer(handler)
	closed.Close()

	get := func(path string, statuses ...int) desired.Health {
		return desired.Health{Type: desired.HealthHTTP, Path: path, Statuses: statuses}
	}
	tcp := desired.Health{Type: desired.HealthTCP}
	named := desired.Health{Type: desired.HealthHTTPS, Path: "/named", Host: "shop.example.com"}
	shortTimeout := get("/hang")
	shortTimeout.Timeout = text.Duration(50 * time.Millisecond)

	tests := map[string]struct {
		server *httptest.Server
		health desired.Health
		want   publish.ProbeResult
	}{
		"an open port":         {plain, tcp, publish.ProbePassed},
		"a closed port":        {closed, tcp, publish.ProbeFailed},
		"a redirect":           {plain, get("/moved"), publish.ProbePassed},
		"an error":             {plain, get("/broken"), publish.ProbeFailed},
		"a listed status":      {plain, get("/broken", 503), publish.ProbePassed},
		"an unlisted status":   {plain, get("/", 204), publish.ProbeFailed},
		"a host name over TLS": {secure, named, publish.ProbePassed},
		"no TLS":               {plain, named, publish.ProbeFailed},
		"no answer":            {plain, shortTimeout, publish.ProbeTimedOut},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			address, _ := test.server.Listener.Addr().(*net.TCPAddr)
			check := Check{Health: test.health, Address: address.IP.String(), InstancePort: address.Port}
			check.Timeout = cmp.Or(check.Timeout, text.Duration(time.Minute))
			probe := Prober{}.Probe(t.Context(), check)

			assert.Equal(t, test.want, probe.Result, probe.Reason)
		})
	}
}

func TestTheErrorOfAForwardedConnection(t *testing.T) {
	tests := map[string]struct {
		want       publish.ProbeResult
		wantReason string
	}{
		"Connection refused": {publish.ProbeFailed, "refuses connections"},
		"No route to host":   {publish.ProbeTimedOut, "does not answer"},
		// An SSH server that does not forward says nothing about the instance.
		"open failed": {"", "AllowTcpForwarding"},
	}
	for message, test := range tests {
		probe := classifyDialError("10.0.0.2:80", 0, &ssh.OpenChannelError{Message: message})

		assert.Equal(t, test.want, probe.Result, message)
		assert.Contains(t, probe.Reason, test.wantReason, message)
	}
}

func TestAProbeStartsWithThePROXYHeaderIfThePortExpectsIt(t *testing.T) {
	socket, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer socket.Close()
	address, _ := socket.Addr().(*net.TCPAddr)

	health := desired.Health{Type: desired.HealthTCP, Timeout: text.Duration(time.Minute)}
	check := Check{Health: health, Address: address.IP.String(), InstancePort: address.Port, ProxyHeader: true}
	require.Equal(t, publish.ProbePassed, Prober{}.Probe(t.Context(), check).Result)

	conn, err := socket.Accept()
	require.NoError(t, err)
	defer conn.Close()
	received, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "PROXY UNKNOWN\r\n", string(received))
}
