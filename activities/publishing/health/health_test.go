package health

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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
	plain, secure, closed := httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewServer(handler)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	closed.Close()
	for name, c := range map[string]struct {
		server *httptest.Server
		health desired.Health
		want   publish.ProbeResult
	}{
		"an open port":         {plain, desired.Health{Type: desired.HealthTCP}, publish.ProbePassed},
		"a closed port":        {closed, desired.Health{Type: desired.HealthTCP}, publish.ProbeFailed},
		"a redirect":           {plain, desired.Health{Type: desired.HealthHTTP, Path: "/moved"}, publish.ProbePassed},
		"an error":             {plain, desired.Health{Type: desired.HealthHTTP, Path: "/broken"}, publish.ProbeFailed},
		"a listed status":      {plain, desired.Health{Type: desired.HealthHTTP, Path: "/broken", Statuses: []int{503}}, publish.ProbePassed},
		"an unlisted status":   {plain, desired.Health{Type: desired.HealthHTTP, Path: "/", Statuses: []int{204}}, publish.ProbeFailed},
		"a host name over TLS": {secure, desired.Health{Type: desired.HealthHTTPS, Path: "/named", Host: "shop.example.com"}, publish.ProbePassed},
		"no TLS":               {plain, desired.Health{Type: desired.HealthHTTPS, Path: "/"}, publish.ProbeFailed},
		"no answer":            {plain, desired.Health{Type: desired.HealthHTTP, Path: "/hang", Timeout: text.Duration(50 * time.Millisecond)}, publish.ProbeTimedOut},
	} {
		if c.health.Timeout == 0 {
			c.health.Timeout = text.Duration(time.Minute)
		}
		address, _ := c.server.Listener.Addr().(*net.TCPAddr)
		probe := Prober{}.Probe(t.Context(), Check{Health: c.health, Address: address.IP.String(), InstancePort: address.Port})
		assert.Equal(t, c.want, probe.Result, "%s: %s", name, probe.Reason)
	}
}

func TestAnSSHServerThatWillNotForwardSaysNothingOfTheInstance(t *testing.T) {
	probe := classifyDialError("10.0.0.2:80", 0, &ssh.OpenChannelError{Reason: ssh.Prohibited, Message: "open failed"})
	assert.Empty(t, probe.Result)
	assert.Contains(t, probe.Reason, "AllowTcpForwarding")
}
