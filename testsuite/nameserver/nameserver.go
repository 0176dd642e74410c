// Package nameserver runs a real Knot DNS or BIND for a test, on loopback.
package nameserver

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// Zone is the server's first zone, and Key is the name of the TSIG key that may update it.
const (
	Zone = "internal.example"
	Key  = "slipway"
)

// Server is one running name server.
type Server struct {
	Address, Secret string

	t       testing.TB
	program Program
	dir     string
	zones   []string
	process *exec.Cmd
}

// Start starts a server whose zone also has the given lines.
func Start(t testing.TB, program Program, records ...string) *Server {
	t.Helper()
	// The path of t.TempDir() is too long for a Unix socket.
	dir, err := os.MkdirTemp("", "dns")
	require.NoError(t, err)
	s := &Server{Address: program.address(), t: t, program: program, dir: dir}
	t.Cleanup(func() {
		s.Stop()
		require.NoError(t, os.RemoveAll(dir))
	})
	s.writeZone(Zone, records)
	s.ChangeSecret()
	return s
}

func (s *Server) writeZone(name string, records []string) {
	s.t.Helper()
	const apex = "$TTL 300\n@ SOA ns admin 1 3600 600 86400 60\n@ NS ns\nns A 192.0.2.53\n"
	content := apex + strings.Join(records, "\n") + "\n"
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name+".zone"), []byte(content), 0o600))
	s.zones = append(s.zones, name)
}

// AddZone restarts the server with a further zone, which the key may update too.
func (s *Server) AddZone(name string, records ...string) {
	s.t.Helper()
	s.Stop()
	s.writeZone(name, records)
	s.Resume()
}

// ChangeSecret restarts the server with a new secret for the key.
func (s *Server) ChangeSecret() {
	s.t.Helper()
	s.Stop()
	s.Secret = base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	s.Resume()
}

// Resume starts a stopped server, with its zones as they were.
func (s *Server) Resume() {
	s.t.Helper()
	config, flags := s.configure()
	path := filepath.Join(s.dir, "config")
	require.NoError(s.t, os.WriteFile(path, []byte(config), 0o600))

	//nolint:noctx // A context would kill it. Stop lets it save the zone first.
	s.process = exec.Command(peer.Find(s.t, string(s.program)), append(flags, "-c", path)...)
	s.process.Stderr = s.t.Output()
	require.NoError(s.t, s.process.Start())
	for _, zone := range s.zones {
		peer.Await(s.t, string(s.program)+" to answer", func() bool {
			answer, _, err := (&dns.Client{Net: "tcp"}).Exchange(new(dns.Msg).SetQuestion(zone+".", dns.TypeSOA), s.Address)
			return err == nil && len(answer.Answer) > 0
		})
	}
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
	require.Equal(s.t, dns.RcodeSuccess, s.send(update))
}

// Holds reports whether the zone has any record at a name, including one that it does not serve.
func (s *Server) Holds(name string) bool {
	s.t.Helper()
	update := new(dns.Msg).SetUpdate(Zone + ".")
	update.NameUsed([]dns.RR{&dns.ANY{Hdr: dns.RR_Header{Name: name + "." + Zone + "."}}})
	return s.send(update) == dns.RcodeSuccess
}

func (s *Server) send(update *dns.Msg) (code int) {
	s.t.Helper()
	client := dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: map[string]string{Key + ".": s.Secret}}
	answer, _, err := client.Exchange(update.SetTsig(Key+".", dns.HmacSHA256, 300, time.Now().Unix()), s.Address)
	require.NoError(s.t, err)
	return answer.Rcode
}
