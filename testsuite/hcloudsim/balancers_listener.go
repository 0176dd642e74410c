package hcloudsim

import (
	"context"
	"net"
	"slices"
)

// listener is a running service of a load balancer, or its redirect to HTTPS. The cloud's lock guards it.
type listener struct {
	cloud      *Cloud
	project    *project
	balancer   *balancer
	service    service
	backends   map[int64]*backend
	roundRobin int
	// ctx is cancelled when the service is removed, which closes its connections.
	ctx    context.Context
	cancel func()
	// public and private are nil while the load balancer lacks that side.
	public  net.Listener
	private net.Listener
}

// redirectProtocol marks the listener that redirect_http opens. The API does not list it as a service.
const redirectProtocol = "redirect"

// listen starts and stops a load balancer's listeners to match the services. A service that stays keeps its socket.
func (c *Cloud) listen(p *project, b *balancer, services []service) error {
	if slices.ContainsFunc(services, service.redirects) {
		services = append(slices.Clone(services), service{Protocol: redirectProtocol, ListenPort: httpPort})
	}

	for _, s := range services {
		l := b.listeners[s.ListenPort]
		if l != nil {
			l.service = s
			continue
		}

		l = &listener{cloud: c, project: p, balancer: b, service: s, backends: map[int64]*backend{}}
		l.ctx, l.cancel = context.WithCancel(context.Background())
		if err := l.syncSockets(); err != nil {
			l.stop()
			return err
		}
		b.listeners[s.ListenPort] = l
	}

	for port, l := range b.listeners {
		if serviceOn(services, port) < 0 {
			l.stop()
			delete(b.listeners, port)
		}
	}
	return nil
}

// syncSockets listens on the sides that the load balancer has, and on no other.
func (l *listener) syncSockets() error {
	port := l.service.ListenPort
	public := l.balancer.PublicNet
	if err := l.syncSocket(&l.public, public.Enabled, public.IPv4.IP, port); err != nil {
		return err
	}

	nets := l.project.privateNets(l.balancer.ID)
	if len(nets) > 0 && l.cloud.options.Provider != nil {
		return l.syncSocket(&l.private, true, nets[0].IP, port)
	}
	// Only a machine provider has private addresses, so a free port on loopback takes the place of one.
	return l.syncSocket(&l.private, len(nets) > 0, "127.0.0.1", 0)
}

func (l *listener) syncSocket(socket *net.Listener, wanted bool, ip string, port int) error {
	switch {
	case !wanted && *socket != nil:
		_ = (*socket).Close()
		*socket = nil
	case wanted && *socket == nil:
		opened, err := l.cloud.openSocket(l.ctx, ip, port)
		if err != nil {
			return err
		}
		*socket = opened
		go l.accept(opened)
	}
	return nil
}

// PrivateEndpoint returns the address at which a test reaches a port on the private side of a load balancer, or "".
func (c *Cloud) PrivateEndpoint(balancerID int64, port int) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.projects {
		b := p.balancers[balancerID]
		if b != nil && b.listeners[port] != nil && b.listeners[port].private != nil {
			return b.listeners[port].private.Addr().String()
		}
	}
	return ""
}

func (l *listener) stop() {
	l.cancel()
	for _, socket := range []net.Listener{l.public, l.private} {
		if socket != nil {
			_ = socket.Close()
		}
	}
}

func (l *listener) accept(socket net.Listener) {
	for {
		conn, err := socket.Accept()
		if err != nil {
			return
		}
		go l.serve(conn)
	}
}
