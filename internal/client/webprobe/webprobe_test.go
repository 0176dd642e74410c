package webprobe

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func startServer(t *testing.T) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/hang":
			// This outlasts the request, since a response to a cancelled request could still reach the client.
			<-t.Context().Done()
		default:
			w.Header().Set("X-Version", "1.2")
			fmt.Fprint(w, r.Host, " got ", r.Header.Get("X-Key"))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestRun(t *testing.T) {
	type check = desired.HTTPCheck
	server := startServer(t)
	address := server.Listener.Addr().String()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	tunnel := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}

	for name, test := range map[string]struct {
		change      func(*check)
		wantProblem string
	}{
		"an expected status passes": {func(*check) {}, ""},
		"an unknown CA fails":       {func(c *check) { c.CA = "" }, "TLS: certificate signed by unknown authority"},
		"insecure accepts any certificate": {func(c *check) {
			c.CA = ""
			c.Insecure = true
		}, ""},
		"via keeps the URL's host name": {func(c *check) {
			c.URL = "https://shop.test/"
			c.Via = address
		}, "not shop.test"},
		"a tunnel does the dialling": {func(c *check) {
			c.URL = "https://127.0.0.1:1/"
			c.Tunnel = true
		}, ""},
		"a redirect is not followed": {func(c *check) { c.URL += "/moved" }, "status 302 Found"},
		"a server that hangs times out": {func(c *check) {
			c.URL += "/hang"
			c.RequestTimeout = text.Duration(50 * time.Millisecond)
		}, "no answer within 50ms"},
		"a closed port fails":       {func(c *check) { c.Via = "127.0.0.1:1" }, "connection refused"},
		"a body must have its text": {func(c *check) { c.Body = "absent" }, `the body lacks "absent"`},
		"headers are sent, Host too": {func(c *check) {
			c.Headers = []desired.Header{{Name: "host", Value: "h"}, {Name: "x-key", Value: "k"}}
			c.Body = "h got k"
		}, ""},
		"an expected header must have its text": {
			func(c *check) { c.ExpectHeaders = []desired.Header{{Name: "x-version", Value: "2."}} },
			`the header x-version lacks "2."`,
		},
		"an expected header must be there": {
			func(c *check) { c.ExpectHeaders = []desired.Header{{Name: "x-other"}} },
			"the answer has no header x-other",
		},
	} {
		t.Run(name, func(t *testing.T) {
			probe := desired.Probe{Statuses: []int{200}, RequestTimeout: text.Duration(time.Minute), CA: string(ca)}
			c := check{URL: server.URL, Probe: probe}
			test.change(&c)

			problem := Run(t.Context(), []check{c}, tunnel)[0]

			if test.wantProblem == "" {
				assert.Empty(t, problem)
			} else {
				assert.Contains(t, problem, test.wantProblem)
			}
		})
	}
}

func TestViaKeepsThePortUnlessItHasOne(t *testing.T) {
	for via, want := range map[string]string{
		"":          "shop.test:443",
		"edge":      "edge:443",
		"edge:8443": "edge:8443",
		"::1":       "[::1]:443",
	} {
		assert.Equal(t, want, dialAddress("shop.test:443", via))
	}
}

func TestExplainLeavesOutWhatChangesBetweenAttempts(t *testing.T) {
	expired := x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 12:00 is after 11:00"}
	for want, err := range map[string]error{
		"shop.test is not in DNS":                               &net.DNSError{Name: "shop.test", IsNotFound: true},
		"DNS gives no answer for shop.test":                     &net.DNSError{Name: "shop.test", IsTimeout: true},
		"TLS: the certificate has expired, or is not valid yet": expired,
		"io: read/write on closed pipe": &net.OpError{
			Op: "read", Source: &net.TCPAddr{Port: 54321}, Err: io.ErrClosedPipe,
		},
	} {
		assert.Equal(t, want, Explain(err, time.Second))
	}
}
