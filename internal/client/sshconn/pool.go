// Package sshconn opens SSH connections, directly or through a bastion, and shares them between activities.
//
// Start reading at [Pool.Session]. A [Keyring] supplies the keys to log in with, and each target's hostkey.Trust
// decides whether the host is accepted. Errors are classified with package failure.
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

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// idleTimeout is how long a connection stays open without a session.
	idleTimeout = 30 * time.Second
	// sessionsPerConnection stays under OpenSSH's default MaxSessions of 10.
	sessionsPerConnection = 8
)

// Pool keeps one connection to each server. It opens more only while one cannot hold all of the sessions.
type Pool struct {
	keyring Keyring

	// mutex guards the maps, and the counts and timers of the connections.
	mutex       sync.Mutex
	connections map[poolKey][]*connection
	bastions    map[poolKey]*bastion
}

// poolKey is equal for two targets that can share a connection.
type poolKey struct {
	address string
	port    int
	user    string
	key     sshtarget.LoginKey
	// dir keeps servers apart that are on the same host, so that disconnecting one does not affect the other.
	dir string
	// via is the bastion's address and port, if there is one.
	via string
}

func poolKeyOf(target sshtarget.Target) poolKey {
	key := poolKey{
		address: target.Address,
		port:    target.Port,
		user:    target.User,
		key:     target.Key,
		dir:     target.Dir,
	}
	if target.Via != nil {
		key.via = fmt.Sprint(target.Via.Address, " ", target.Via.Port)
	}
	return key
}

type connection struct {
	client  *ssh.Client
	hostKey ssh.PublicKey
	// bastionKey is nil for a direct connection.
	bastionKey ssh.PublicKey
	poolKey    poolKey

	sessions  int
	idleTimer *time.Timer
}

// NewPool returns an empty pool.
func NewPool(keys Keyring) *Pool {
	return &Pool{
		keyring:     keys,
		connections: map[poolKey][]*connection{},
		bastions:    map[poolKey]*bastion{},
	}
}

// Session opens a session on a pooled connection, or else on a new one. The caller must release it.
func (p *Pool) Session(ctx context.Context, target sshtarget.Target) (*Session, error) {
	pooled := p.reserve(target)
	if pooled != nil {
		session, err := p.openSession(ctx, pooled)
		if err == nil {
			return session, nil
		}
		// The connection may have died while it was idle, so a new one gets a try.
	}

	conn, err := p.connect(ctx, target)
	if err != nil {
		return nil, err
	}
	p.addReserved(conn, poolKeyOf(target))
	session, err := p.openSession(ctx, conn)
	return session, failure.Unreachable.Wrap(err)
}

// Disconnect makes the next session for a target start with a new handshake. Sessions that are open go on.
func (p *Pool) Disconnect(target sshtarget.Target) {
	p.evict(poolKeyOf(target), func(*connection) bool { return true })
}

// connect logs in to the target. The connection is not in the pool.
func (p *Pool) connect(ctx context.Context, target sshtarget.Target) (*connection, error) {
	if target.Via != nil {
		return p.bastionFor(*target.Via).connect(ctx, p.keyring, target)
	}
	return dial(ctx, p.keyring, target.Hop, new(net.Dialer).DialContext)
}

func (p *Pool) bastionFor(hop sshtarget.Hop) *bastion {
	// The private key is left out, because its sealed form differs from run to run.
	key := poolKey{
		address: hop.Address,
		port:    hop.Port,
		user:    hop.User,
		key:     sshtarget.LoginKey{Public: hop.Key.Public, Certificate: hop.Key.Certificate},
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bastions[key] == nil {
		p.bastions[key] = newBastion()
	}
	return p.bastions[key]
}

// reserve counts one more session on a pooled connection that has room for it. It returns nil if there is none.
func (p *Pool) reserve(target sshtarget.Target) *connection {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, conn := range p.connections[poolKeyOf(target)] {
		if conn.sessions >= sessionsPerConnection {
			continue
		}
		// The host key is checked again, because what is trusted may have changed since the handshake.
		if err := target.Trust.Check(target.Address, conn.hostKey); err != nil {
			continue
		}
		conn.sessions++
		return conn
	}
	return nil
}

// addReserved puts a new connection in the pool, with its first session counted.
func (p *Pool) addReserved(conn *connection, key poolKey) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	conn.poolKey = key
	conn.sessions = 1
	p.connections[key] = append(p.connections[key], conn)
}

// openSession opens the session that was reserved. If that fails, the connection leaves the pool.
func (p *Pool) openSession(ctx context.Context, conn *connection) (*Session, error) {
	// NewSession takes no context, and only returns early if the connection is closed.
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.client.Close() })
	defer stopWatching()

	session, err := conn.client.NewSession()
	if err != nil {
		p.evictConnection(conn)
		p.release(conn)
		return nil, errors.Join(errors.New("cannot open an SSH session"), err)
	}
	return &Session{Session: session, pool: p, conn: conn}, nil
}

// release counts one session less. An evicted connection is closed with its last session, and a pooled one once it
// has been idle for long enough.
func (p *Pool) release(conn *connection) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if conn.idleTimer != nil {
		conn.idleTimer.Stop()
	}

	conn.sessions--
	isPooled := slices.Contains(p.connections[conn.poolKey], conn)
	if conn.sessions == 0 && !isPooled {
		_ = conn.client.Close()
		return
	}
	conn.idleTimer = time.AfterFunc(idleTimeout, func() {
		p.evict(conn.poolKey, func(other *connection) bool { return other == conn && conn.sessions == 0 })
	})
}

func (p *Pool) evictConnection(conn *connection) {
	p.evict(conn.poolKey, func(other *connection) bool { return other == conn })
}

// evict takes the matching connections out of the pool, and closes those that have no session.
// It calls matches with the mutex held.
func (p *Pool) evict(key poolKey, matches func(*connection) bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	var kept []*connection
	for _, conn := range p.connections[key] {
		if !matches(conn) {
			kept = append(kept, conn)
		} else if conn.sessions == 0 {
			_ = conn.client.Close()
		}
	}
	if len(kept) == 0 {
		delete(p.connections, key)
		return
	}
	p.connections[key] = kept
}
