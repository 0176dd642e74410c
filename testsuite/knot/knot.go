// Package knot runs a real Knot DNS server for a test, on loopback.
package knot

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// Zone is the server's only zone, and Key is the name of the TSIG key that may update it.
const (
	Zone = "internal.example"
	Key  = "slipway"
)

const config = `server:
  listen: %[2]s@%[3]d
  rundir: "%[1]s"
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
log:
  - target: stderr
    any: warning
database:
  storage: "%[1]s"
  journal-db-max-size: 20M
key:
  - id: %[4]s
    algorithm: hmac-sha256
    secret: %[5]s
acl:
  - id: update
    key: %[4]s
    action: update
zone:
  - domain: %[6]s
    storage: "%[1]s"
    file: zone
    acl: update
`

// Server is one knotd.
type Server struct {
	Address, Secret string

	t       testing.TB
	dir     string
	process *exec.Cmd
}

// Start starts a server whose zone also has the given lines.
func Start(t testing.TB, records ...string) *Server {
	t.Helper()
	// The path of t.TempDir() is too long for a Unix socket.
	dir, err := os.MkdirTemp("", "knot")
	require.NoError(t, err)
	ip, port := sshd.Address()
	s := &Server{Address: net.JoinHostPort(ip, strconv.Itoa(port)), t: t, dir: dir}
	t.Cleanup(func() {
		s.Stop()
		require.NoError(t, os.RemoveAll(dir))
	})
	const apex = "$TTL 300\n@ SOA ns admin 1 3600 600 86400 60\n@ NS ns\nns A 192.0.2.53\n"
	zone := apex + strings.Join(records, "\n") + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "zone"), []byte(zone), 0o600))
	s.ChangeSecret()
	return s
}

// ChangeSecret restarts the server with a new secret for the key.
func (s *Server) ChangeSecret() {
	s.t.Helper()
	s.Stop()
	s.Secret = base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	ip, port, _ := net.SplitHostPort(s.Address)
	number, _ := strconv.Atoi(port)
	content := fmt.Appendf(nil, config, s.dir, ip, number, Key, s.Secret, Zone)
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, "knot.conf"), content, 0o600))
	s.Resume()
}

// Resume starts a stopped server, with the zone as it was.
func (s *Server) Resume() {
	s.t.Helper()
	//nolint:noctx // A context would kill it. Stop lets it save the zone first.
	s.process = exec.Command(peer.Find(s.t, "knotd"), "-c", filepath.Join(s.dir, "knot.conf"))
	s.process.Stderr = s.t.Output()
	require.NoError(s.t, s.process.Start())
	peer.Await(s.t, "Knot to answer", func() bool {
		answer, _, err := (&dns.Client{Net: "tcp"}).Exchange(new(dns.Msg).SetQuestion(Zone+".", dns.TypeSOA), s.Address)
		return err == nil && len(answer.Answer) > 0
	})
}

// Stop ends the server.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGTERM)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Records queries a name in the zone, as a resolver would.
func (s *Server) Records(name string, kind uint16) []dns.RR {
	s.t.Helper()
	question := new(dns.Msg).SetQuestion(strings.TrimPrefix(name+"."+Zone+".", "@."), kind)
	answer, _, err := (&dns.Client{Timeout: time.Minute}).Exchange(question, s.Address)
	require.NoError(s.t, err)
	return answer.Answer
}

// Resolve returns a name's addresses, sorted.
func (s *Server) Resolve(name string) (addresses []string) {
	s.t.Helper()
	for _, record := range slices.Concat(s.Records(name, dns.TypeA), s.Records(name, dns.TypeAAAA)) {
		addresses = append(addresses, dns.Field(record, 1))
	}
	slices.Sort(addresses)
	return addresses
}

// Serial returns the zone's serial number, which increases with every update.
func (s *Server) Serial() string { return dns.Field(s.Records("@", dns.TypeSOA)[0], 3) }

// Add adds a record, as another holder of the key might.
func (s *Server) Add(name string, ttl int, rest string) {
	s.t.Helper()
	record, err := dns.NewRR(fmt.Sprintf("%s.%s. %d %s", name, Zone, ttl, rest))
	require.NoError(s.t, err)
	update := new(dns.Msg).SetUpdate(Zone + ".")
	update.Insert([]dns.RR{record})
	client := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: map[string]string{Key + ".": s.Secret}}
	answer, _, err := client.Exchange(update.SetTsig(Key+".", dns.HmacSHA256, 300, time.Now().Unix()), s.Address)
	require.NoError(s.t, err)
	require.Equal(s.t, dns.RcodeSuccess, answer.Rcode)
}
