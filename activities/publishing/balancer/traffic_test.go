package balancer

import (
	"bufio"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

func requireWebPorts(t *testing.T) {
	if os.Geteuid() != 0 {
		peer.Skip(t, "ports 80 and 443 need root")
	}
}

func portOf(socket net.Listener) int {
	address, _ := socket.Addr().(*net.TCPAddr)
	return address.Port
}

// serveName answers every HTTP request with a name, and returns the port.
func serveName(t *testing.T, socket net.Listener, name string) int {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
	server := &httptest.Server{Listener: socket, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return portOf(socket)
}

// echoFirstLine sends each client's first line back, and returns the port.
func echoFirstLine(t *testing.T, socket net.Listener) int {
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			line, _ := bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, line)
			_ = conn.Close()
		}
	}()
	return portOf(socket)
}

// readFrom returns what a server sends unasked.
func readFrom(t *testing.T, address string) string {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	received, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(received)
}

type answer struct {
	body   string
	header http.Header
	// domains are those in the server's certificate.
	domains []string
}

// get follows no redirect, and accepts any certificate.
func get(t *testing.T, url string, header http.Header) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	maps.Copy(request.Header, header)
	transport := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)

	result := answer{body: string(body), header: response.Header}
	if response.TLS != nil {
		result.domains = response.TLS.PeerCertificates[0].DNSNames
	}
	return result
}
