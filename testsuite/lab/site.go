package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// site is the lab as the stand-in sees it. The lab's own network namespace is the router between all machines, and holds the load balancers.
type site struct {
	stock stock

	mutex    sync.Mutex
	machines map[string]*machine
	// sockets counts what listens on each address of a load balancer.
	sockets map[netip.Addr]int
}

func newSite(stock stock) *site {
	return &site{stock: stock, machines: map[string]*machine{}, sockets: map[netip.Addr]int{}}
}

// FirstIP is in the range that is set aside for test networks.
func (s *site) FirstIP() netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 0, 1}) }

func (s *site) NewMachine(blueprint hcloudsim.Blueprint) (hcloudsim.Machine, error) {
	m, err := newMachine(s.stock, blueprint)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.machines[blueprint.Name] = m
	return m, nil
}

func (s *site) machine(name string) (*machine, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m := s.machines[name]
	if m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("the lab has no server named %s", name)
}

func (s *site) Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	if err := s.hold(address.Addr(), 1); err != nil {
		return nil, err
	}
	release := sync.OnceValue(func() error { return s.hold(address.Addr(), -1) })
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return socket{Listener: listener, release: release}, nil
}

// hold keeps an address on the router for as long as it is used. After that a server may get it.
func (s *site) hold(address netip.Addr, change int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sockets[address] += change
	if s.sockets[address] == 0 {
		return ip("", fmt.Sprintf("address del %s/32 dev lo", address))
	}
	return ip("", fmt.Sprintf("address replace %s/32 dev lo", address))
}

type socket struct {
	net.Listener
	release func() error
}

func (s socket) Close() error { return errors.Join(s.Listener.Close(), s.release()) }
