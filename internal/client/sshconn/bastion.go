package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// handshakesPerBastion limits the handshakes that go through one bastion at once. It stays under OpenSSH's default
	// MaxStartups of 10.
	handshakesPerBastion = 8
	// handshakeSlotTimeout is how long a handshake counts towards that limit, so that hosts which do not answer hold
	// up no others.
	handshakeSlotTimeout = 3 * time.Second
)

// bastion is the one connection that all servers behind a bastion share.
type bastion struct {
	// pool connects to the bastion, which may be behind another.
	pool       *Pool
	handshakes *semaphore.Weighted

	// lock guards the fields below. It is held while dialling, so it is a semaphore, whose waiters can be cancelled.
	lock *semaphore.Weighted
	// conn is nil while there is no connection.
	conn *connection
	// users counts the connections through conn, including those that are still being opened.
	users int
	// lastDialErr is the result of the last dial, which ended at lastDialAt.
	lastDialErr error
	lastDialAt  time.Time
}

func newBastion(pool *Pool) *bastion {
	return &bastion{pool: pool, handshakes: semaphore.NewWeighted(handshakesPerBastion), lock: semaphore.NewWeighted(1)}
}

// connect logs in to a target through the bastion.
func (b *bastion) connect(ctx context.Context, target sshtarget.Hop) (*connection, error) {
	via, err := b.acquire(ctx, *target.Via)
	if err != nil {
		return nil, bastionError(err)
	}
	// The shared connection stays open for a while after its last use, for the next server or the next try.
	releaseLater := func() { time.AfterFunc(idleTimeout, func() { b.release(via) }) }

	conn, err := b.dialThrough(ctx, via, target)
	if err != nil {
		releaseLater()
		return nil, err
	}
	conn.via = via
	go func() {
		_ = conn.client.Wait()
		releaseLater()
	}()
	return conn, nil
}

// bastionError says that an error is the bastion's. A wrong key there must not be taken for one of the target's.
func bastionError(err error) error {
	kind := failure.KindOf(err)
	switch kind {
	case "":
		return err
	case failure.WrongHostKey:
		return failure.Permanent.Errorf(
			"bastion %s; if the change is expected, put the new key in known_hosts, or in ssh.bastion.host_key",
			failure.Message(err))
	default:
		return kind.Errorf("bastion: %s", failure.Message(err))
	}
}

func (b *bastion) dialThrough(ctx context.Context, via *connection, target sshtarget.Hop) (*connection, error) {
	if err := b.handshakes.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	releaseSlot := sync.OnceFunc(func() { b.handshakes.Release(1) })
	defer releaseSlot()
	slotTimer := time.AfterFunc(handshakeSlotTimeout, releaseSlot)
	defer slotTimer.Stop()

	return dial(ctx, b.pool.keyring, target, dialerThrough(via.client, target.Via.Address))
}

// dialerThrough returns a dialer that has an SSH server open the connections. name is what errors call that server.
func dialerThrough(via *ssh.Client, name string) tcpDialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := via.DialContext(ctx, network, address)
		refusal, isRefusal := errors.AsType[*ssh.OpenChannelError](err)
		if isRefusal && refusal.Reason == ssh.Prohibited {
			return nil, failure.Permanent.Errorf(
				"bastion %s does not forward to %s; allow that with AllowTcpForwarding and PermitOpen", name, address)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, from bastion %s: %w", address, name, err)
		}
		return socket, nil
	}
}

// acquire returns the shared connection, and counts one more user of it. It dials if there is no connection, or if
// hop does not trust the key of the present one.
func (b *bastion) acquire(ctx context.Context, hop sshtarget.Hop) (*connection, error) {
	waitingSince := time.Now()
	if err := b.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer b.lock.Release(1)

	isUsable := b.conn != nil && b.conn.isTrustedBy(hop)
	if !isUsable {
		// Callers that waited for a dial which got no answer share its error. Otherwise each would wait for a timeout
		// of its own, one after the other.
		if failure.KindOf(b.lastDialErr) == failure.Unreachable && b.lastDialAt.After(waitingSince) {
			return nil, b.lastDialErr
		}
		if err := b.redial(ctx, hop); err != nil {
			return nil, err
		}
	}
	b.users++
	return b.conn, nil
}

// redial replaces the shared connection. The lock must be held.
func (b *bastion) redial(ctx context.Context, hop sshtarget.Hop) error {
	conn, err := b.pool.connect(ctx, hop)
	b.lastDialErr = err
	b.lastDialAt = time.Now()
	if err != nil {
		return err
	}

	b.conn = conn
	b.users = 0
	go func() {
		_ = conn.client.Wait()
		b.ifCurrent(conn, b.disconnect)
	}()
	return nil
}

// release counts one user less, and closes the shared connection after the last.
func (b *bastion) release(conn *connection) {
	b.ifCurrent(conn, func() {
		b.users--
		if b.users == 0 {
			b.disconnect()
		}
	})
}

// ifCurrent calls do with the lock held, unless conn has been replaced or closed.
func (b *bastion) ifCurrent(conn *connection, do func()) {
	_ = b.lock.Acquire(context.Background(), 1) // It only fails if the context ends.
	defer b.lock.Release(1)
	if b.conn == conn {
		do()
	}
}

// disconnect closes the shared connection. The lock must be held.
func (b *bastion) disconnect() {
	_ = b.conn.client.Close()
	b.conn = nil
}
