package listen

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/service/statedir"
)

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost":      true,
		"127.0.0.1":      true,
		"127.8.9.10":     true,
		"::1":            true,
		"":               false,
		"0.0.0.0":        false,
		"192.0.2.1":      false,
		"localhost.test": false,
	} {
		assert.Equal(t, want, IsLoopback(host), host)
	}
}

// serve answers "hello" on an endpoint, and returns its address.
func serve(t *testing.T, endpoint Endpoint) (address string, stop func()) {
	t.Helper()
	listener, err := endpoint.Listen(t.Context())
	require.NoError(t, err)
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	stop = Serve(listener, hello, slog.New(slog.DiscardHandler))
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

// get makes a request on a connection of its own.
func get(t *testing.T, url string, config *tls.Config) (string, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func newCertificate(t *testing.T) statedir.Certificate {
	t.Helper()
	certificate, err := statedir.Dir(t.TempDir()).Certificate()
	require.NoError(t, err)
	return certificate
}

func TestAnEndpointAnswersUntilItIsStopped(t *testing.T) {
	address, stop := serve(t, Endpoint{Address: "127.0.0.1:0"})
	body, err := get(t, "http://"+address, nil)
	require.NoError(t, err)
	assert.Equal(t, "hello", body)

	_, err = Endpoint{Address: address}.Listen(t.Context())
	require.ErrorContains(t, err, "address already in use")

	stop()
	_, err = get(t, "http://"+address, nil)
	assert.Error(t, err)
}

func TestARenewedCertificateIsUsedWithoutARestart(t *testing.T) {
	first := newCertificate(t)
	renewed := newCertificate(t)
	address, _ := serve(t, Endpoint{Address: "127.0.0.1:0", CertFile: first.Path, KeyFile: first.Path})

	_, err := get(t, "https://"+address, first.TLS)
	require.NoError(t, err)
	_, err = get(t, "https://"+address, renewed.TLS)
	require.ErrorContains(t, err, "certificate")

	require.NoError(t, os.Rename(renewed.Path, first.Path))
	_, err = get(t, "https://"+address, renewed.TLS)
	assert.NoError(t, err)
}

func TestABadCertificateIsReportedBeforeAnyRequest(t *testing.T) {
	certificate := newCertificate(t).Path
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for name, c := range map[string]struct{ certFile, keyFile, want string }{
		"no certificate": {missing, certificate, "missing.pem"},
		"no key":         {certificate, missing, "missing.pem"},
		"another's key":  {certificate, newCertificate(t).Path, "does not match"},
	} {
		endpoint := Endpoint{Address: "127.0.0.1:0", CertFile: c.certFile, KeyFile: c.keyFile}
		_, err := endpoint.Listen(t.Context())
		assert.ErrorContains(t, err, c.want, name)
	}
}
