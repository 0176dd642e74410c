package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/nameserver"
	"github.com/slipway/slipway/testsuite/sshd"
)

// Every app listens on these ports, at an address of its own.
const (
	appPort    = 18080
	appTLSPort = 18443
)

// appStartup is how long an app fails after a task has restarted it.
const appStartup = 600 * time.Millisecond

// app stands in for the application on a server. It answers with the server's name over HTTP, TLS and UDP.
type app struct {
	w        *workstation
	name, ip string
	closers  []io.Closer
}

func (w *workstation) startApp(name, ip string) *app {
	a := &app{w: w, name: name, ip: ip}
	a.start()
	w.t.Cleanup(a.stop)
	return a
}

func (a *app) start() {
	t := a.w.t
	config := new(net.ListenConfig)
	for _, port := range []int{appPort, appTLSPort} {
		socket, err := config.Listen(t.Context(), "tcp", hostPort(a.ip, port))
		require.NoError(t, err)
		if port == appTLSPort {
			socket = tls.NewListener(socket, &tls.Config{Certificates: []tls.Certificate{testCertificate()}})
		}
		server := &http.Server{Handler: a, ErrorLog: log.New(io.Discard, "", 0)}
		a.closers = append(a.closers, server, socket)
		go func() { _ = server.Serve(socket) }()
	}
	packets, err := config.ListenPacket(t.Context(), "udp", hostPort(a.ip, appPort))
	require.NoError(t, err)
	a.closers = append(a.closers, packets)
	go func() {
		for {
			_, from, err := packets.ReadFrom(make([]byte, 64))
			if err != nil {
				return
			}
			_, _ = packets.WriteTo([]byte(a.name), from)
		}
	}()
}

func (a *app) stop() {
	for _, closer := range a.closers {
		_ = closer.Close()
	}
	a.closers = nil
}

// ServeHTTP answers with status 500 while the app is broken or starting. A load balancer would hide a refused
// connection by trying another backend, but it passes a status on.
func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/slow" {
		time.Sleep(40 * time.Millisecond)
	}
	_, err := os.Stat(a.w.path("trace/broken-" + a.name))
	isBroken := err == nil
	restarted, err := os.Stat(a.w.path("trace/restarted-" + a.name))
	isStarting := err == nil && time.Since(restarted.ModTime()) < appStartup
	if isBroken || isStarting {
		w.WriteHeader(http.StatusInternalServerError)
	}
	fmt.Fprint(w, a.name)
}

func hostPort(ip string, port int) string { return net.JoinHostPort(ip, strconv.Itoa(port)) }

// testCertificate returns the standard library's test certificate, which is for example.com.
func testCertificate() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
}

func testCertificatePEM(t *testing.T) (certificate, key string) {
	pair := testCertificate()
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	return encodePEM("CERTIFICATE", pair.Certificate[0]), encodePEM("PRIVATE KEY", private)
}

func encodePEM(blockType string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: content}))
}

// newHTTPClient returns an HTTP client that opens a new connection for each request, and verifies TLS.
func newHTTPClient() *http.Client {
	roots := x509.NewCertPool()
	leaf, _ := x509.ParseCertificate(testCertificate().Certificate[0])
	roots.AddCert(leaf)
	return &http.Client{
		Timeout: time.Minute,
		Transport: &http.Transport{
			DisableKeepAlives: true,
			TLSClientConfig:   &tls.Config{RootCAs: roots, ServerName: "example.com"},
		},
	}
}

// responseFrom returns the body of the response, or else "failed: " and the reason. An app sends its name.
func responseFrom(client *http.Client, url string) string {
	address, isUDP := strings.CutPrefix(url, "udp://")
	if isUDP {
		return responseFromUDP(address)
	}
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	response, err := client.Do(request)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Sprintf("failed: %d %.5s", response.StatusCode, body)
	}
	return string(body)
}

func responseFromUDP(address string) string {
	conn, err := new(net.Dialer).DialContext(context.Background(), "udp", address)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write([]byte("who"))
	answer := make([]byte, 64)
	n, err := conn.Read(answer)
	if err != nil {
		return "failed: " + err.Error()
	}
	return string(answer[:n])
}

// respondingServers sends a few requests, and returns the distinct responses, sorted.
func respondingServers(scheme, ip string, port int) []string {
	client := newHTTPClient()
	seen := map[string]bool{}
	for range 6 {
		seen[responseFrom(client, scheme+"://"+hostPort(ip, port))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

// startLoad sends requests until the returned function is called, which says how often each answer came.
func startLoad(t *testing.T, url string) func() map[string]int {
	ctx, cancel := context.WithCancel(t.Context())
	var mutex sync.Mutex
	var clients sync.WaitGroup
	client := newHTTPClient()
	answers := map[string]int{}
	for range 2 {
		clients.Go(func() {
			for ctx.Err() == nil {
				answer := responseFrom(client, url+"/slow")
				mutex.Lock()
				answers[answer]++
				mutex.Unlock()
			}
		})
	}
	return func() map[string]int {
		cancel()
		clients.Wait()
		return answers
	}
}

// serversWithOwnAddresses gives each server an address of its own, with a relay to the workstation's sshd. It returns
// the relays, and the servers section of a spec.
func (w *workstation) serversWithOwnAddresses(names ...string) (map[string]*sshd.Relay, string) {
	relays := map[string]*sshd.Relay{}
	section := "\nservers:\n"
	for _, name := range names {
		relays[name] = sshd.NewRelay(w.t, hostPort(w.host.IP, w.host.Port))
		const line = "  %s: {address: %s, private_address: %[2]s, ssh: {port: %d, connect_timeout: 3s}}\n"
		section += fmt.Sprintf(line, name, relays[name].IP, relays[name].Port)
	}
	return relays, section
}

// startKnot starts a name server, and returns it with the dns section of a spec.
func (w *workstation) startKnot(records ...string) (*nameserver.Server, string) {
	server := nameserver.Start(w.t, nameserver.Knot, records...)
	w.write("tsig", server.Secret)
	return server, fmt.Sprintf(`
dns:
  %s: {provider: rfc2136, server: %q, tsig: {name: %s, secret: {file: tsig}}}
`, nameserver.Zone, server.Address, nameserver.Key)
}

type (
	serviceStatus struct {
		Name      string `json:"name"`
		Instances []struct {
			Server  string `json:"server"`
			Address string `json:"address"`
		} `json:"instances"`
		Balancers []publishedStatus `json:"load_balancers"`
		Records   []publishedStatus `json:"dns"`
	}
	publishedStatus struct {
		Name       string    `json:"name"`
		ID         string    `json:"id"`
		Addresses  []string  `json:"addresses"`
		Values     []string  `json:"values"`
		Backends   []string  `json:"backends"`
		Retired    bool      `json:"retired"`
		ObservedAt time.Time `json:"observed_at"`
	}
)

func (w *workstation) service(name string) serviceStatus {
	w.t.Helper()
	services := decode[struct{ Services []serviceStatus }](w.ok("status", "--json")).Services
	at := slices.IndexFunc(services, func(s serviceStatus) bool { return s.Name == name })
	require.GreaterOrEqual(w.t, at, 0, "status has no service %s", name)
	return services[at]
}

func sorted(values ...string) []string { return slices.Sorted(slices.Values(values)) }
