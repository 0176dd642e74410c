// Package sshconn opens SSH connections, directly, through bastions or through a ProxyCommand, and shares them between
// activities.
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

	"github.com/slipway/slipway/internal/base/seal"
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
	bastions    map[string]*bastion
}

// poolKey is equal for two targets that can share a connection.
type poolKey struct {
	route string
	// private makes a run with new credentials log in afresh. Only bastions are shared between runs.
	private seal.Sealed
	// dir keeps servers apart that are on the same host, so that disconnecting one does not affect the other.
	dir string
}

func poolKeyOf(target sshtarget.Target) poolKey {
	return poolKey{route: describeRoute(target.Hop), private: target.Key.Private, dir: target.Dir}
}

// describeRoute returns a text that differs for two hops unless they log in alike, and by the same way.
func describeRoute(hop sshtarget.Hop) string {
	key := hop.Key
	// The sealed form of a key differs from run to run, and the public half says which key it is.
	if key.Public != "" && key.Private != "" {
		key.Private = "sealed"
	}
	route := fmt.Sprintf("%q %d %q %#v", hop.Address, hop.Port, hop.User, key)
	if hop.Via != nil {
		route += " via " + describeRoute(*hop.Via)
	}
	return route
}

type connection struct {
	client  *ssh.Client
	hostKey ssh.PublicKey
	// via is the connection to the bastion. It is nil if there is none.
	via     *connection
	poolKey poolKey

	sessions  int
	idleTimer *time.Timer
}

// isTrustedBy checks the keys of the host and of its bastions again, because what is trusted may have changed since
// the handshake. hop must have the connection's route.
func (c *connection) isTrustedBy(hop sshtarget.Hop) bool {
	if err := hop.Trust.Check(hop.Address, c.hostKey); err != nil {
		return false
	}
	return c.via == nil || c.via.isTrustedBy(*hop.Via)
}

// NewPool returns an empty pool.
func NewPool(keys Keyring) *Pool {
	return &Pool{
		keyring:     keys,
		connections: map[poolKey][]*connection{},
		bastions:    map[string]*bastion{},
	}
}

// Keyring returns the keyring with which the pool logs in.
func (p *Pool) Keyring() Keyring { return p.keyring }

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

	conn, err := p.connect(ctx, target.Hop)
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

// connect logs in to a host. The connection is not in the pool.
func (p *Pool) connect(ctx context.Context, hop sshtarget.Hop) (*connection, error) {
	switch {
	case hop.Via != nil:
		return p.bastionFor(*hop.Via).connect(ctx, hop)
	case hop.Key.Config.ProxyCommand != "":
		return dialByCommand(ctx, p.keyring, hop)
	default:
		return dial(ctx, p.keyring, hop, new(net.Dialer).DialContext)
	}
}

func (p *Pool) bastionFor(hop sshtarget.Hop) *bastion {
	route := describeRoute(hop)

	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.bastions[route] == nil {
		p.bastions[route] = newBastion(p)
	}
	return p.bastions[route]
}

// reserve counts one more session on a pooled connection that has room for it. It returns nil if there is none.
func (p *Pool) reserve(target sshtarget.Target) *connection {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, conn := range p.connections[poolKeyOf(target)] {
		if conn.sessions < sessionsPerConnection && conn.isTrustedBy(target.Hop) {
			conn.sessions++
			return conn
		}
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
