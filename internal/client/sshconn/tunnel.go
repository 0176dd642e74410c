package sshconn

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Tunnel makes TCP connections from a host. It has its own SSH connection and opens no session,
// so a login that may only forward is enough.
type Tunnel struct {
	client *ssh.Client
	host   string
	dead   atomic.Bool
}

// Tunnel logs in to the target. The caller closes the tunnel.
func (p *Pool) Tunnel(ctx context.Context, target protocol.Target) (*Tunnel, error) {
	conn := &connection{}
	var err error
	if target.Via != nil {
		err = p.dialThroughBastion(ctx, target, conn)
	} else {
		conn.client, _, err = p.keyring.dial(ctx, target.Hop, new(net.Dialer).DialContext)
	}
	if err != nil {
		return nil, err
	}
	t := &Tunnel{client: conn.client, host: target.Address}
	go func() {
		_ = t.client.Wait()
		t.dead.Store(true)
	}()
	return t, nil
}

// IsAlive is false once the SSH connection is known to have ended.
func (t *Tunnel) IsAlive() bool { return !t.dead.Load() }

// Dial has the host resolve the address and connect to it.
func (t *Tunnel) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := forwarder(t.client, t.host)(ctx, network, address)
	if failure.KindOf(err) != "" {
		err = errors.New(failure.Message(err))
	}
	return conn, err
}

// Close ends every connection through the tunnel.
func (t *Tunnel) Close() { _ = t.client.Close() }
