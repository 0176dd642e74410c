package remote

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/protocol"
)

const (
	idleTimeout = 30 * time.Second
	// sessionsPerConnection stays under OpenSSH's default MaxSessions of 10.
	sessionsPerConnection = 8
)

// pool keeps one connection to each server, and more only while one cannot hold its sessions.
type pool struct {
	keyring keyring
	mutex   sync.Mutex
	open    map[login][]*connection
}

// login is what makes two targets able to share a connection.
type login struct {
	address, user, dir string
	port               int
	key                protocol.LoginKey
}

type connection struct {
	client  *ssh.Client
	hostKey ssh.PublicKey
	login   login
	// The pool's mutex guards the rest.
	sessions int
	idle     *time.Timer
}

func newPool(keys keyring) *pool { return &pool{keyring: keys, open: map[login][]*connection{}} }

func loginOf(target protocol.Target) login {
	return login{address: target.Address, user: target.User, dir: target.Dir, port: target.Port, key: target.Key}
}

// session opens a session on a pooled connection or else a new one. The caller releases the connection.
func (p *pool) session(ctx context.Context, target protocol.Target) (*ssh.Session, *connection, error) {
	if conn := p.borrow(target); conn != nil {
		if session, err := p.newSession(ctx, conn); err == nil {
			return session, conn, nil
		}
	}
	client, hostKey, err := p.keyring.dial(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	conn := &connection{client: client, hostKey: hostKey, login: loginOf(target), sessions: 1}
	p.mutex.Lock()
	p.open[conn.login] = append(p.open[conn.login], conn)
	p.mutex.Unlock()
	session, err := p.newSession(ctx, conn)
	return session, conn, protocol.Unreachable.Wrap(err)
}

// newSession takes a connection that has no more sessions to give out of the pool.
func (p *pool) newSession(ctx context.Context, conn *connection) (*ssh.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.client.Close() })()
	session, err := conn.client.NewSession()
	if err != nil {
		p.retire(conn.login, func(c *connection) bool { return c == conn })
		p.release(conn)
		return nil, errors.Join(errors.New("cannot open an SSH session"), err)
	}
	return session, nil
}

// borrow checks the host key again, since what is trusted may have changed since the handshake.
func (p *pool) borrow(target protocol.Target) *connection {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, conn := range p.open[loginOf(target)] {
		if conn.sessions < sessionsPerConnection && target.Trust.Check(target.Address, conn.hostKey) == nil {
			conn.sessions++
			return conn
		}
	}
	return nil
}

func (p *pool) release(conn *connection) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if conn.idle != nil {
		conn.idle.Stop()
	}
	if conn.sessions--; conn.sessions == 0 && !slices.Contains(p.open[conn.login], conn) {
		_ = conn.client.Close()
		return
	}
	conn.idle = time.AfterFunc(idleTimeout, func() {
		p.retire(conn.login, func(c *connection) bool { return c == conn && c.sessions == 0 })
	})
}

// forget makes the next session for a target start with a handshake.
func (p *pool) forget(target protocol.Target) {
	p.retire(loginOf(target), func(*connection) bool { return true })
}

// retire takes connections out of the pool. Each closes once its last session has ended.
func (p *pool) retire(key login, which func(*connection) bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.open[key] = slices.DeleteFunc(p.open[key], func(conn *connection) bool {
		if which(conn) && conn.sessions == 0 {
			_ = conn.client.Close()
		}
		return which(conn)
	})
	if len(p.open[key]) == 0 {
		delete(p.open, key)
	}
}
