package sshd

import (
	"io"
	"net"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay is a TCP proxy with which a test can simulate network failures.
type Relay struct {
	IP   string
	Port int

	mutex    sync.Mutex
	conns    []net.Conn
	accepted int
	down     bool
}

// NewRelay listens on a new loopback address until the test ends.
func NewRelay(t testing.TB, backend string) *Relay {
	t.Helper()
	r := &Relay{}
	r.IP, r.Port = Address()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(r.IP, strconv.Itoa(r.Port)))
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if r.refuse(near) {
				continue
			}
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", backend)
			if err != nil {
				_ = near.Close()
				continue
			}
			r.join(near, far)
		}
	}()
	return r
}

// refuse closes a new connection if the relay is down, and reports whether it has. The backend must not see such a
// connection: OpenSSH 9.8 and later block an address for a while after many connections that never log in.
func (r *Relay) refuse(near net.Conn) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.down {
		return false
	}
	r.accepted++
	_ = near.Close()
	return true
}

func (r *Relay) join(near, far net.Conn) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	pipe := func(to, from net.Conn, down bool) {
		if !down {
			_, _ = io.Copy(to, from)
		}
		_ = to.Close()
	}
	go pipe(near, far, r.down)
	go pipe(far, near, r.down)
	r.conns = append(r.conns, near, far)
	r.accepted++
}

// Cut drops the open connections.
func (r *Relay) Cut() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns = nil
}

// SetDown drops the open connections and all new ones, or lets new ones through again.
func (r *Relay) SetDown(down bool) {
	r.mutex.Lock()
	r.down = down
	r.mutex.Unlock()
	if down {
		r.Cut()
	}
}

// Connections returns how many connections have been accepted so far.
func (r *Relay) Connections() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.accepted
}
