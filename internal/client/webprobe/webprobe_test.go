package webprobe

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestAnswers(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/moved":
			http.Redirect(out, request, "/", http.StatusFound)
		case "/hang":
			// An answer to a cancelled request could still reach the client.
			<-t.Context().Done()
		default:
			out.Header().Set("X-Version", "1.2")
			fmt.Fprint(out, request.Host, " got ", request.Header.Get("X-Key"))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	for _, c := range []struct {
		change func(*desired.HTTPCheck)
		fault  string
	}{
		{func(*desired.HTTPCheck) {}, ""},
		{func(c *desired.HTTPCheck) { c.CA = "" }, "TLS: certificate signed by unknown authority"},
		{func(c *desired.HTTPCheck) { c.CA, c.Insecure = "", true }, ""},
		{func(c *desired.HTTPCheck) { c.URL, c.Via = "https://shop.test/", server.Listener.Addr().String() }, "not shop.test"},
		{func(c *desired.HTTPCheck) { c.URL += "/moved" }, "status 302 Found"},
		{func(c *desired.HTTPCheck) {
			c.URL, c.RequestTimeout = c.URL+"/hang", text.Duration(50*time.Millisecond)
		}, "no answer within 50ms"},
		{func(c *desired.HTTPCheck) { c.Via = "127.0.0.1:1" }, "connection refused"},
		{func(c *desired.HTTPCheck) { c.Body = "absent" }, `the body lacks "absent"`},
		{func(c *desired.HTTPCheck) {
			c.Body, c.Headers = "h got k", []desired.Header{{Name: "host", Value: "h"}, {Name: "x-key", Value: "k"}}
		}, ""},
		{func(c *desired.HTTPCheck) { c.ExpectHeaders = []desired.Header{{Name: "x-version", Value: "2."}} }, `the header x-version lacks "2."`},
		{func(c *desired.HTTPCheck) { c.ExpectHeaders = []desired.Header{{Name: "x-other"}} }, "the answer has no header x-other"},
	} {
		check := desired.HTTPCheck{URL: server.URL, Probe: desired.Probe{Statuses: []int{200}, RequestTimeout: text.Duration(time.Minute), CA: ca}}
		c.change(&check)
		fault := All(t.Context(), []desired.HTTPCheck{check}, nil)[0]
		assert.Contains(t, fault, c.fault)
		assert.Equal(t, c.fault == "", fault == "", fault)
	}
}

func TestViaKeepsThePortUnlessItHasOne(t *testing.T) {
	for via, want := range map[string]string{"": "shop.test:443", "edge": "edge:443", "edge:8443": "edge:8443", "::1": "[::1]:443"} {
		assert.Equal(t, want, redirect("shop.test:443", via))
	}
}
