package sshconn

import (
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestHandshakesThroughABastionAreBounded(t *testing.T) {
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	key, err := seal.NewKey()
	require.NoError(t, err)
	sealed, err := key.Recipient().Seal([]byte(private))
	require.NoError(t, err)
	gate := sshd.Start(t, public)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()

	pool, login := NewPool(Keyring{Key: key}), protocol.LoginKey{Private: sealed}
	target := protocol.Target{
		Hop: protocol.Hop{Address: "127.0.0.1", Port: int(netip.MustParseAddrPort(silent.Addr().String()).Port()), Key: login},
		Via: &protocol.Hop{Address: gate.IP, Port: gate.Port, User: gate.User, Key: login},
	}
	var callers sync.WaitGroup
	began := time.Now()
	for range handshakesPerBastion + 2 {
		callers.Go(func() {
			_, err := pool.Session(t.Context(), target)
			assert.Equal(t, failure.Unreachable, failure.KindOf(err))
		})
	}
	var held []net.Conn
	for range handshakesPerBastion + 2 {
		conn, err := silent.Accept()
		require.NoError(t, err)
		// A lower bound, which no slow machine can break.
		held = append(held, conn)
		if len(held) > handshakesPerBastion {
			assert.GreaterOrEqual(t, time.Since(began), slotTimeout, "it has to wait for a place, and does get one")
		}
	}
	for _, conn := range held {
		require.NoError(t, conn.Close())
	}
	callers.Wait()
	assert.Equal(t, 1, gate.Connections())
}
