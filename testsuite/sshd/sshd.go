// Package sshd runs real SSH servers for tests, on loopback.
//
// Start runs OpenSSH as the current user. StartOpenSSH and StartDropbear need root, and run a server in namespaces
// with its own users. Each server is behind a Relay, which can drop connections.
package sshd

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// Server is an OpenSSH server behind a Relay.
type Server struct {
	*Relay
	User string
	// Home is the sessions' HOME, and Bin comes first in their PATH.
	Home, Bin string
	// HostKeyFile is the private half of HostKey.
	HostKeyFile, HostKey string
	// Direct is the server's own address, which bypasses the relay.
	Direct string

	t       testing.TB
	dir     string
	config  []string
	process *exec.Cmd
	exited  chan struct{}
}

// Address returns a random loopback address and port. There are millions, so two tests are unlikely to get the same.
// It passes over a port that another program holds on all addresses.
func Address() (ip string, port int) {
	for {
		ip = fmt.Sprintf("127.%d.%d.%d", 220+rand.IntN(30), rand.IntN(256), 1+rand.IntN(250))
		port = 2000 + rand.IntN(8000)
		if !isTaken(ip, port) {
			return ip, port
		}
	}
}

// isTaken binds a socket without listening on it. A listener could live on for a moment in a process that another test
// is just starting, and would then block the caller's own.
func isTaken(ip string, port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)

	_ = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	err = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(ip).As4(), Port: port})
	return errors.Is(err, syscall.EADDRINUSE)
}

// Start starts a server that accepts the key. config holds extra lines of sshd_config, which override the defaults.
func Start(t testing.TB, authorizedKey string, config ...string) *Server {
	t.Helper()
	current, err := user.Current()
	require.NoError(t, err)
	ip, port := Address()
	dir := t.TempDir()
	s := &Server{
		User:        current.Username,
		Home:        filepath.Join(dir, "home"),
		Bin:         filepath.Join(dir, "bin"),
		HostKeyFile: filepath.Join(dir, "ssh_host_ed25519_key"),
		t:           t,
		dir:         dir,
		Direct:      net.JoinHostPort(ip, strconv.Itoa(port)),
		config:      config,
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(s.AuthorizedKeys()), 0o700))
	require.NoError(t, os.Mkdir(s.Bin, 0o700))
	require.NoError(t, os.WriteFile(s.AuthorizedKeys(), []byte(authorizedKey+"\n"), 0o600))
	s.Relay = NewRelay(t, s.Direct)
	t.Cleanup(s.stop)
	s.ChangeHostKey()
	return s
}

// AuthorizedKeys returns the path of the authorized_keys file.
func (s *Server) AuthorizedKeys() string { return filepath.Join(s.Home, ".ssh", "authorized_keys") }

// ChangeHostKey restarts the server with a new key.
func (s *Server) ChangeHostKey() {
	s.t.Helper()
	private, public, err := simhost.NewKey()
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(s.HostKeyFile, []byte(private), 0o600))
	s.HostKey = public
	s.Restart()
}

// Restart restarts the server. As on a real machine, open connections stay open.
func (s *Server) Restart() {
	s.t.Helper()
	s.stop()
	program := peer.Find(s.t, "sshd")
	prepareForRoot(s.t)
	config := append(
		s.config[:len(s.config):len(s.config)],
		"ListenAddress "+s.Direct,
		fmt.Sprintf("HostKey %q", s.HostKeyFile),
		fmt.Sprintf("AuthorizedKeysFile %q", s.AuthorizedKeys()),
		"PidFile none",
		"StrictModes no",
		"PasswordAuthentication no",
		"KbdInteractiveAuthentication no",
		"PermitUserRC no",
		"MaxStartups 200",
		"Subsystem sftp internal-sftp",
		fmt.Sprintf(`SetEnv "HOME=%s" "PATH=%s:/usr/bin:/bin"`, s.Home, s.Bin),
	)
	configFile := filepath.Join(s.dir, "sshd_config")
	logFile := filepath.Join(s.dir, "log")
	require.NoError(s.t, os.WriteFile(configFile, []byte(strings.Join(config, "\n")+"\n"), 0o600))

	log, err := os.Create(logFile)
	require.NoError(s.t, err)
	defer log.Close()
	s.process = exec.CommandContext(s.t.Context(), program, "-D", "-e", "-f", configFile)
	s.process.Stderr = log
	require.NoError(s.t, s.process.Start())
	exited := make(chan struct{})
	go func(process *exec.Cmd) {
		_ = process.Wait()
		close(exited)
	}(s.process)
	s.exited = exited

	peer.Await(s.t, "sshd to listen", func() bool {
		output, _ := os.ReadFile(logFile)
		select {
		case <-exited:
			s.t.Fatalf("sshd did not start: %s", output)
		default:
		}
		return strings.Contains(string(output), "Server listening")
	})
}

func (s *Server) stop() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
		s.process = nil
	}
}

// prepareForRoot creates the empty directories that sshd requires when it runs as root. Its service usually does so.
func prepareForRoot(t testing.TB) {
	if os.Getuid() != 0 {
		return
	}
	if _, err := user.Lookup("sshd"); err != nil {
		peer.Skip(t, "as root, sshd needs a user named sshd; run the tests as another user, or: useradd --system sshd")
	}
	require.NoError(t, os.MkdirAll("/run/sshd", 0o755))
	require.NoError(t, os.MkdirAll("/var/empty", 0o755))
}
