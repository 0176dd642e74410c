package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// handshakesPerBastion stays under OpenSSH's default MaxStartups of 10, and spares the bastion a flood.
	handshakesPerBastion = 8
	// slotTimeout frees the place of a host that does not answer, so that it holds up no other.
	slotTimeout = 3 * time.Second
)

// bastion is the one connection that all servers behind a bastion share.
type bastion struct {
	// turn is a lock that can be given up on. It guards the rest.
	turn       chan struct{}
	handshakes chan struct{}
	client     *ssh.Client
	key        ssh.PublicKey
	// users counts the connections through client, and the attempts at one.
	users    int
	failure  error
	failedAt time.Time
}

func (p *Pool) bastion(hop protocol.Hop) *bastion {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// The sealed key differs from run to run, and its public half does not.
	key := login{address: hop.Address, port: hop.Port, user: hop.User, key: protocol.LoginKey{Public: hop.Key.Public, Certificate: hop.Key.Certificate}}
	if p.bastions[key] == nil {
		p.bastions[key] = &bastion{turn: make(chan struct{}, 1), handshakes: make(chan struct{}, handshakesPerBastion)}
	}
	return p.bastions[key]
}

func acquire(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) dialThroughBastion(ctx context.Context, target protocol.Target, conn *connection) error {
	b := p.bastion(*target.Via)
	via, key, err := b.join(ctx, p.keyring, *target.Via)
	kind := failure.KindOf(err)
	if kind == failure.WrongHostKey {
		return failure.Permanent.Errorf("bastion %s; if the change is expected, put the new key in ssh.bastion.host_key", failure.Message(err))
	} else if kind != "" {
		return kind.Errorf("bastion: %s", failure.Message(err))
	} else if err != nil {
		return err
	}
	release, err := acquire(ctx, b.handshakes)
	if err == nil {
		defer release()
		defer time.AfterFunc(slotTimeout, release).Stop()
		conn.bastionKey = key
		conn.client, conn.hostKey, err = p.keyring.dial(ctx, target.Hop, forwarder(via, target.Via.Address))
	}
	go func(client *ssh.Client) {
		if client != nil {
			_ = client.Wait()
		}
		time.AfterFunc(idleTimeout, func() { b.leave(via) })
	}(conn.client)
	return err
}

func forwarder(via *ssh.Client, name string) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := via.DialContext(ctx, network, address)
		refusal, ok := errors.AsType[*ssh.OpenChannelError](err)
		if ok && refusal.Reason == ssh.Prohibited {
			return nil, failure.Permanent.Errorf("bastion %s does not forward to %s; allow that with AllowTcpForwarding and PermitOpen", name, address)
		} else if err != nil {
			return nil, fmt.Errorf("%s, from bastion %s: %w", address, name, err)
		}
		return socket, nil
	}
}

// join returns the shared connection, and makes it if need be. Those who waited for one that failed share its error.
func (b *bastion) join(ctx context.Context, keys Keyring, hop protocol.Hop) (*ssh.Client, ssh.PublicKey, error) {
	asked := time.Now()
	release, err := acquire(ctx, b.turn)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	if b.client == nil || hop.Trust.Check(hop.Address, b.key) != nil {
		if failure.KindOf(b.failure) == failure.Unreachable && b.failedAt.After(asked) {
			return nil, nil, b.failure
		}
		client, key, err := keys.dial(ctx, hop, new(net.Dialer).DialContext)
		b.failure, b.failedAt = err, time.Now()
		if err != nil {
			return nil, nil, err
		}
		b.client, b.key, b.users = client, key, 0
		go func() {
			_ = client.Wait()
			b.drop(client, func() bool { return true })
		}()
	}
	b.users++
	return b.client, b.key, nil
}

func (b *bastion) leave(client *ssh.Client) {
	b.drop(client, func() bool {
		b.users--
		return b.users == 0
	})
}

// drop closes the shared connection if it is still this one, and due.
func (b *bastion) drop(client *ssh.Client, due func() bool) {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	if b.client == client && due() {
		_ = client.Close()
		b.client = nil
	}
}
