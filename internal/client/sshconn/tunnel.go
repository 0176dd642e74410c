package sshconn

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Tunnel opens TCP connections from a host. It has an SSH connection of its own and opens no session, so a login that
// may only forward is enough.
type Tunnel struct {
	client *ssh.Client
	// host is what errors call the host.
	host  string
	ended atomic.Bool
}

// Tunnel logs in to the target. The caller must close the tunnel.
func (p *Pool) Tunnel(ctx context.Context, target sshtarget.Target) (*Tunnel, error) {
	conn, err := p.connect(ctx, target.Hop)
	if err != nil {
		return nil, err
	}

	tunnel := &Tunnel{client: conn.client, host: target.Address}
	go func() {
		_ = tunnel.client.Wait()
		tunnel.ended.Store(true)
	}()
	return tunnel, nil
}

// IsAlive is false once the SSH connection is known to have ended.
func (t *Tunnel) IsAlive() bool { return !t.ended.Load() }

// Dial has the host resolve the address and connect to it. Its errors have no failure kind, because they pass through
// other clients, whose callers classify them.
func (t *Tunnel) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialerThrough(t.client, t.host)(ctx, network, address)
	if failure.KindOf(err) != "" {
		return nil, errors.New(failure.Message(err))
	}
	return conn, err
}

// Close ends the SSH connection, and with it every connection through the tunnel.
func (t *Tunnel) Close() { _ = t.client.Close() }
