package simhost

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// Dial connects to a port of the machine, as another machine in its private network would.
func (m *Machine) Dial(ctx context.Context, port int) (net.Conn, error) {
	m.mutex.Lock()
	on := m.on
	m.mutex.Unlock()
	switch {
	case !on:
		return nil, syscall.EHOSTUNREACH
	case port == m.port && m.config.NoIPv4:
		near, far := net.Pipe()
		go m.trackAndServe(far)
		return near, nil
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(m.config.IP, strconv.Itoa(port)))
}

// forward serves an SSH port forwarding request. It never dials the requested address itself, only the loopback
// address of the simulated machine that has that address.
func (m *Machine) forward(offer ssh.NewChannel) {
	var wanted struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	var to *Machine
	switch {
	case ssh.Unmarshal(offer.ExtraData(), &wanted) != nil:
	case slices.Contains([]string{"localhost", "127.0.0.1", "::1", m.config.IP}, wanted.Host):
		to = m
	case m.config.Neighbour != nil:
		to = m.config.Neighbour(wanted.Host)
	}
	if to == nil {
		_ = offer.Reject(ssh.Prohibited, "not an address in this machine's networks")
		return
	}

	if to != m && !m.hasRouteTo(wanted.Host) {
		_ = offer.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}

	conn, err := to.Dial(context.Background(), int(wanted.Port))
	if err != nil {
		// These are the messages that OpenSSH sends.
		reason := "No route to host"
		if errors.Is(err, syscall.ECONNREFUSED) {
			reason = "Connection refused"
		}
		_ = offer.Reject(ssh.ConnectionFailed, reason)
		return
	}

	channel, requests, err := offer.Accept()
	if err != nil {
		_ = conn.Close()
		return
	}
	go ssh.DiscardRequests(requests)
	Splice(channel, conn)
}

// Splice copies data in both directions until both have ended, and then closes both connections.
func Splice(a, b io.ReadWriteCloser) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyThenCloseWrite(a, b)
	}()
	copyThenCloseWrite(b, a)
	<-done
	_ = a.Close()
	_ = b.Close()
}

// copyThenCloseWrite passes on the end of the data with a half-close. If it cannot, it closes the destination fully.
func copyThenCloseWrite(to, from io.ReadWriteCloser) {
	_, err := io.Copy(to, from)
	half, canHalfClose := to.(interface{ CloseWrite() error })
	if err != nil || !canHalfClose || half.CloseWrite() != nil {
		_ = to.Close()
	}
}
