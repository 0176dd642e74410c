// Package sshconn makes and shares SSH connections.
package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	idleTimeout = 30 * time.Second
	// sessionsPerConnection stays under OpenSSH's default MaxSessions of 10.
	sessionsPerConnection = 8
)

// Pool keeps one connection to each server, and more only while one cannot hold its sessions.
type Pool struct {
	keyring  Keyring
	bastions map[login]*bastion
	mutex    sync.Mutex
	open     map[login][]*connection
}

// login is what makes two targets able to share a connection.
type login struct {
	address, user, dir, via string
	port                    int
	key                     protocol.LoginKey
}

type connection struct {
	client              *ssh.Client
	hostKey, bastionKey ssh.PublicKey
	login               login
	// The pool's mutex guards the rest.
	sessions int
	idle     *time.Timer
}

// NewPool returns an empty pool.
func NewPool(keys Keyring) *Pool {
	return &Pool{keyring: keys, open: map[login][]*connection{}, bastions: map[login]*bastion{}}
}

func loginOf(target protocol.Target) login {
	key := login{address: target.Address, user: target.User, dir: target.Dir, port: target.Port, key: target.Key}
	via := target.Via
	if via != nil {
		key.via = fmt.Sprint(via.Address, " ", via.Port)
	}
	return key
}

// Session is an SSH session on a pooled connection.
type Session struct {
	*ssh.Session
	pool *Pool
	conn *connection
}

// HostKeys returns those that the host and, if there is one, its bastion presented.
func (s *Session) HostKeys() (host, bastion hostkey.Key) {
	if s.conn.bastionKey != nil {
		bastion = hostkey.PlainKeyOf(s.conn.bastionKey)
	}
	return hostkey.PlainKeyOf(s.conn.hostKey), bastion
}

// Release ends the session. OpenSSH keeps one open until its command ends, so a connection
// whose session was abandoned has one too many, and is not used again.
func (s *Session) Release(abandoned bool) {
	if abandoned {
		s.pool.retire(s.conn.login, func(other *connection) bool { return other == s.conn })
	}
	_ = s.Close()
	s.pool.release(s.conn)
}

// Session opens a session on a pooled connection or else a new one. The caller releases it.
func (p *Pool) Session(ctx context.Context, target protocol.Target) (*Session, error) {
	if conn := p.borrow(target); conn != nil {
		session, err := p.newSession(ctx, conn)
		if err == nil {
			return &Session{Session: session, pool: p, conn: conn}, nil
		}
	}
	conn := &connection{login: loginOf(target), sessions: 1}
	var err error
	if target.Via != nil {
		err = p.dialThroughBastion(ctx, target, conn)
	} else {
		conn.client, conn.hostKey, err = p.keyring.dial(ctx, target.Hop, new(net.Dialer).DialContext)
	}
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	p.open[conn.login] = append(p.open[conn.login], conn)
	p.mutex.Unlock()
	session, err := p.newSession(ctx, conn)
	return &Session{Session: session, pool: p, conn: conn}, failure.Unreachable.Wrap(err)
}

// newSession takes a connection that has no more sessions to give out of the pool.
func (p *Pool) newSession(ctx context.Context, conn *connection) (*ssh.Session, error) {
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
func (p *Pool) borrow(target protocol.Target) *connection {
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

func (p *Pool) release(conn *connection) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if conn.idle != nil {
		conn.idle.Stop()
	}
	conn.sessions--
	if conn.sessions == 0 && !slices.Contains(p.open[conn.login], conn) {
		_ = conn.client.Close()
		return
	}
	conn.idle = time.AfterFunc(idleTimeout, func() {
		p.retire(conn.login, func(c *connection) bool { return c == conn && c.sessions == 0 })
	})
}

// Disconnect makes the next session for a target start with a handshake.
func (p *Pool) Disconnect(target protocol.Target) {
	p.retire(loginOf(target), func(*connection) bool { return true })
}

// retire takes connections out of the pool. Each closes once its last session has ended.
func (p *Pool) retire(key login, which func(*connection) bool) {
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
