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

// provider supplies the Hetzner stand-in with machines and addresses. The lab's own network namespace is the router
// between all machines, and the load balancers listen in it.
type provider struct {
	cache cache

	mutex    sync.Mutex
	machines map[string]*machine
	// sockets counts the listeners on each address of a load balancer.
	sockets map[netip.Addr]int
}

func newProvider(cache cache) *provider {
	return &provider{cache: cache, machines: map[string]*machine{}, sockets: map[netip.Addr]int{}}
}

// FirstIP returns an address in 198.18.0.0/15, which is reserved for test networks.
func (s *provider) FirstIP() netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 0, 1}) }

func (s *provider) NewMachine(config hcloudsim.MachineConfig) (hcloudsim.Machine, error) {
	m, err := newMachine(s.cache, config)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.machines[config.Name] = m
	return m, nil
}

func (s *provider) machine(name string) (*machine, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m := s.machines[name]
	if m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("the lab has no server named %s", name)
}

func (s *provider) Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	if err := s.countListener(address.Addr(), 1); err != nil {
		return nil, err
	}
	release := sync.OnceValue(func() error { return s.countListener(address.Addr(), -1) })
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return socket{Listener: listener, release: release}, nil
}

// countListener adds change to the number of listeners on an address. The router has the address only while that
// number is above zero, so that a server can reuse it later.
func (s *provider) countListener(address netip.Addr, change int) error {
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
