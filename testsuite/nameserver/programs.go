package nameserver

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/slipway/slipway/testsuite/sshd"
)

// Program is the command of a name server.
type Program string

// The name servers that a test can start.
const (
	Knot Program = "knotd"
	BIND Program = "named"
)

const knotConfig = `server:
  listen: %[2]s@%[3]s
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
template:
  - id: default
    storage: "%[1]s"
    acl: update
zone:
`

// Without recursion, validation and notifications, BIND sends nothing to other servers.
const bindConfig = `options {
  directory "%[1]s";
  listen-on port %[3]s { %[2]s; };
  listen-on-v6 { none; };
  pid-file none;
  session-keyfile none;
  recursion no;
  dnssec-validation no;
  notify no;
  allow-update { key %[4]s; };
};
controls {};
logging {
  channel warnings { stderr; severity warning; };
  category default { warnings; };
};
key %[4]s { algorithm hmac-sha256; secret "%[5]s"; };
`

// address returns a free address for the server. BIND listens only on one that an interface has.
func (p Program) address() string {
	for {
		ip, port := sshd.Address()
		if p == BIND {
			ip = "127.0.0.1"
		}
		address := net.JoinHostPort(ip, strconv.Itoa(port))
		listener, err := net.Listen("tcp", address) //nolint:noctx // Listening does not block.
		if err == nil {
			_ = listener.Close()
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return address
		}
	}
}

// configure returns the server's configuration file, and its other flags.
func (s *Server) configure() (config string, flags []string) {
	head, zone := knotConfig, "  - domain: %s\n"
	if s.program == BIND {
		head, zone = bindConfig, "zone %[1]q { type primary; file \"%[1]s.zone\"; };\n"
		flags = []string{"-f", "-n", "1"}
	}

	ip, port, _ := net.SplitHostPort(s.Address)
	config = fmt.Sprintf(head, s.dir, ip, port, Key, s.Secret)
	for _, name := range s.zones {
		config += fmt.Sprintf(zone, name)
	}
	return config, flags
}
