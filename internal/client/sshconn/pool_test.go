package sshconn

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

// startServer starts an sshd, and returns a pool that can log in to it.
func startServer(t *testing.T) (*Pool, *sshd.Server, sshtarget.Hop) {
	t.Helper()
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	key, err := seal.NewKey()
	require.NoError(t, err)
	sealed, err := key.Recipient().Seal([]byte(private))
	require.NoError(t, err)

	server := sshd.Start(t, public)
	hop := sshtarget.Hop{
		Address: server.IP,
		Port:    server.Port,
		User:    server.User,
		Key:     sshtarget.LoginKey{Private: sealed},
	}
	return NewPool(Keyring{Key: key}), server, hop
}

func TestSessionsShareAConnectionUntilItIsDisconnectedOrAbandoned(t *testing.T) {
	t.Parallel()
	pool, _, hop := startServer(t)
	target := sshtarget.Target{Hop: hop}
	connectionOfASession := func(abandoned bool) *connection {
		session, err := pool.Session(t.Context(), target)
		require.NoError(t, err)
		session.Release(abandoned)
		return session.conn
	}

	first := connectionOfASession(false)
	assert.Same(t, first, connectionOfASession(false))

	pool.Disconnect(target)
	second := connectionOfASession(true)
	assert.NotSame(t, first, second)
	assert.NotSame(t, second, connectionOfASession(false))

	_, otherKey, err := simhost.NewKey()
	require.NoError(t, err)
	target.Trust = hostkey.Trust{}.OrPinned(hostkey.Key(otherKey))
	_, err = pool.Session(t.Context(), target)
	assert.Equal(t, failure.WrongHostKey, failure.KindOf(err), "a pooled connection is checked against the new pin")
}

func TestOnlyTheHostsOwnRefusalIsARefusedLogin(t *testing.T) {
	t.Parallel()
	pool, _, refused := startServer(t)
	refused.Key = sshtarget.LoginKey{}
	_, err := pool.Session(t.Context(), sshtarget.Target{Hop: refused})
	assert.True(t, IsLoginRefused(err), err)

	behind := refused
	behind.Via = &refused
	_, err = pool.Session(t.Context(), sshtarget.Target{Hop: behind})
	require.ErrorContains(t, err, "bastion: authentication failed")
	assert.False(t, IsLoginRefused(err))
}

func TestTheWaitForAnAgentThatHangsEndsWithTheContext(t *testing.T) {
	t.Parallel()
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "agent")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	agent, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	defer agent.Close()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := Keyring{AgentSocket: agent.Addr().String()}.FirstPublicKey(ctx, sshtarget.LoginKey{})
		result <- err
	}()
	conn, err := agent.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err)

	cancel()
	assert.ErrorContains(t, <-result, net.ErrClosed.Error())
}

func TestHandshakesThroughABastionAreLimited(t *testing.T) {
	t.Parallel()
	const callerCount = handshakesPerBastion + 2
	pool, gateway, via := startServer(t)
	silentHost, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silentHost.Close()
	hop := sshtarget.Hop{Address: "127.0.0.1", Port: silentHost.Addr().(*net.TCPAddr).Port, Key: via.Key, Via: &via}

	began := time.Now()
	var callers sync.WaitGroup
	for range callerCount {
		callers.Go(func() {
			_, err := pool.Session(t.Context(), sshtarget.Target{Hop: hop})
			assert.Equal(t, failure.Unreachable, failure.KindOf(err))
		})
	}

	var accepted []net.Conn
	for range callerCount {
		conn, err := silentHost.Accept()
		require.NoError(t, err)
		accepted = append(accepted, conn)
		if len(accepted) > handshakesPerBastion {
			// This is a lower bound, which a slow machine cannot break.
			assert.GreaterOrEqual(t, time.Since(began), handshakeSlotTimeout, "a caller over the limit waits for a slot")
		}
	}
	for _, conn := range accepted {
		require.NoError(t, conn.Close())
	}
	callers.Wait()
	assert.Equal(t, 1, gateway.Connections())
}
