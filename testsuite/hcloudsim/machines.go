package hcloudsim

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"

	"github.com/slipway/slipway/testsuite/simhost"
)

// Site is a place where servers are real machines, and all addresses are real.
type Site interface {
	// FirstIP is the lowest public address.
	FirstIP() netip.Addr
	// NewMachine installs a machine, switched off.
	NewMachine(Blueprint) (Machine, error)
	// Listen opens a port on an address of a load balancer.
	Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error)
}

// Blueprint is what a machine is made from.
type Blueprint struct {
	ID   int64
	Name string
	// IP is the machine's public address, unless NoIPv4 is set.
	IP       netip.Addr
	NoIPv4   bool
	RootKeys []string
	UserData string
}

// Link is a machine's place in a private network.
type Link struct {
	IP, Gateway netip.Addr
	Range       netip.Prefix
}

// Machine is what runs behind a server.
type Machine interface {
	IP() string
	// Connect makes these the machine's private networks, now or at its next boot.
	Connect([]Link) error
	PowerOn() error
	// ShutDown asks the guest to stop, and returns what is closed when it has, or nil if PowerOff is all it needs.
	ShutDown() <-chan struct{}
	PowerOff()
	Remove() error
	// DialAt connects to a port on one of the machine's addresses.
	DialAt(ctx context.Context, address string, port int) (net.Conn, error)
}

// pretend is the machine of a cloud that has no Site. One loopback address stands for all of its addresses.
type pretend struct{ *simhost.Machine }

func (pretend) Connect([]Link) error { return nil }

func (pretend) ShutDown() <-chan struct{} { return nil }

func (p pretend) DialAt(ctx context.Context, _ string, port int) (net.Conn, error) {
	return p.Dial(ctx, port)
}

// pretended returns the server's machine if it is a pretend one, and else nil.
func (s *server) pretended() *simhost.Machine {
	p, _ := s.machine.(pretend)
	return p.Machine
}

func noDisks() reply {
	return refuse("unsupported_error", "the stand-in's real machines have neither volumes nor snapshots")
}

// wire tells every machine which networks it is in.
func (p *project) wire() (err error) {
	for _, s := range p.servers {
		var links []Link
		for _, n := range p.networksOf(s.ID) {
			m := n.members[s.ID]
			if m.connected {
				links = append(links, Link{IP: m.ip, Gateway: n.gateway(), Range: n.whole()})
			}
		}
		err = errors.Join(err, s.machine.Connect(links))
	}
	return err
}

func (c *Cloud) open(ctx context.Context, ip string, port int) (net.Listener, error) {
	if c.options.Site != nil {
		return c.options.Site.Listen(ctx, netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(port)))
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
}
