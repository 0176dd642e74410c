package sshconn

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	dialTimeout      = 10 * time.Second
	handshakeTimeout = 20 * time.Second
	// keepaliveInterval is the time between two keepalives, and also how long the answer to one may take.
	keepaliveInterval = 15 * time.Second
)

// tcpDialer opens a TCP connection, either directly or from a bastion.
type tcpDialer func(ctx context.Context, network, address string) (net.Conn, error)

// dial connects to a host and logs in.
func dial(ctx context.Context, keys Keyring, hop sshtarget.Hop, dialTCP tcpDialer) (*connection, error) {
	if hop.Address == "" {
		return nil, failure.Permanent.Errorf("the server has no address of the kind that ssh.ip or --ip asks for")
	}

	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := dialTCP(dialCtx, "tcp", addressOf(hop))
	if err != nil {
		return nil, failure.Unreachable.Wrap(err)
	}
	return handshake(ctx, keys, hop, socket)
}

func addressOf(hop sshtarget.Hop) string {
	return net.JoinHostPort(hop.Address, strconv.Itoa(hop.Port))
}

// handshake logs in over a socket, which it closes if that fails.
func handshake(ctx context.Context, keys Keyring, hop sshtarget.Hop, socket net.Conn) (*connection, error) {
	offer, err := keys.newOffer(ctx, hop.Key)
	if err != nil {
		_ = socket.Close()
		return nil, failure.Permanent.Wrap(err)
	}
	defer offer.close()

	// NewClientConn takes no context, and only returns early if the socket is closed.
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	watched := &watchedSocket{Conn: socket}
	stopWatching := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stopWatching()

	var hostKey ssh.PublicKey
	checkHostKey := func(_ string, _ net.Addr, presented ssh.PublicKey) error {
		// Later calls are for re-keying, in which the host must present the same key.
		if hostKey != nil {
			return ssh.FixedHostKey(hostKey)("", nil, presented)
		}
		hostKey = presented
		return hop.Trust.Check(hop.Address, presented)
	}
	config := &ssh.ClientConfig{
		User:              hop.User,
		AuthCallback:      offer.authenticator(),
		HostKeyAlgorithms: hop.Trust.Algorithms(),
		HostKeyCallback:   checkHostKey,
	}
	allowLegacyAlgorithms(config, hop.Key.Config.LegacyAlgorithms)

	conn, channels, requests, err := ssh.NewClientConn(watched, addressOf(hop), config)
	if errors.Is(err, errRefused) && watched.hasFailed.Load() {
		err = errors.New("the connection was lost during the login")
	}
	if err != nil {
		return nil, classifyHandshakeError(ctx, hop, offer, err)
	}

	client := ssh.NewClient(conn, channels, requests)
	go keepAlive(client) //nolint:gosec // The connection outlives the context of its dial.
	return &connection{client: client, hostKey: hostKey}, nil
}

// watchedSocket notes whether the other side has ended a connection. The library reports that to an AuthCallback in
// the same way as a key that the host has refused.
type watchedSocket struct {
	net.Conn
	isClosed  atomic.Bool
	hasFailed atomic.Bool
}

func (s *watchedSocket) Read(buffer []byte) (int, error) {
	count, err := s.Conn.Read(buffer)
	if err != nil && !s.isClosed.Load() {
		s.hasFailed.Store(true)
	}
	return count, err
}

func (s *watchedSocket) Close() error {
	s.isClosed.Store(true)
	return s.Conn.Close()
}

// keepAlive closes a connection whose host has stopped answering, which a waiting session would never notice.
// It returns once the connection is closed.
func keepAlive(client *ssh.Client) {
	sendKeepalive := func(context.Context) (done bool, err error) {
		watchdog := time.AfterFunc(keepaliveInterval, func() { _ = client.Close() })
		defer watchdog.Stop()
		_, _, err = client.SendRequest("keepalive@openssh.com", true, nil)
		return false, err
	}
	// The error only says that the connection has ended, which its sessions find out by themselves.
	_ = wait.PollUntilContextCancel(context.Background(), keepaliveInterval, false, sendKeepalive)
}
