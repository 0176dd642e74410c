package sshconn

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/hostkey"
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

	signers, closeAgent, err := keys.Signers(ctx, hop.Key)
	if err != nil {
		_ = socket.Close()
		return nil, failure.Permanent.Wrap(err)
	}
	defer closeAgent()
	return handshake(ctx, socket, hop, signers)
}

func addressOf(hop sshtarget.Hop) string {
	return net.JoinHostPort(hop.Address, strconv.Itoa(hop.Port))
}

func handshake(ctx context.Context, socket net.Conn, hop sshtarget.Hop, signers []ssh.Signer) (*connection, error) {
	// NewClientConn takes no context, and only returns early if the socket is closed.
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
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
	conn, channels, requests, err := ssh.NewClientConn(socket, addressOf(hop), &ssh.ClientConfig{
		User:              hop.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyAlgorithms: hop.Trust.Algorithms(),
		HostKeyCallback:   checkHostKey,
	})
	if err != nil {
		return nil, classifyHandshakeError(ctx, hop, err)
	}

	client := ssh.NewClient(conn, channels, requests)
	go keepAlive(client) //nolint:gosec // The connection outlives the context of its dial.
	return &connection{client: client, hostKey: hostKey}, nil
}

func classifyHandshakeError(ctx context.Context, hop sshtarget.Hop, err error) error {
	address := addressOf(hop)
	mismatch, ok := errors.AsType[*hostkey.MismatchError](err)
	if ok {
		return failure.WrongHostKey.Errorf("%s: %v", address, mismatch)
	}
	_, isNegotiation := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	if isNegotiation {
		return failure.Permanent.Errorf("%s: %v; upgrade the host's SSH server", address, err)
	}
	if isAuthenticationError(err) {
		return failure.Permanent.Errorf(
			"authentication failed for %s@%s; check ssh.user and ssh.key, and the host's authorized_keys", hop.User, address)
	}
	if ctx.Err() != nil {
		return failure.Unreachable.Errorf("%s: no SSH handshake within %s", address, handshakeTimeout)
	}
	return failure.Unreachable.Errorf("%s: %v", address, err)
}

// isAuthenticationError goes by the message, because the library has no type for either of these errors.
func isAuthenticationError(err error) bool {
	message := strings.ToLower(err.Error())
	return strings.Contains(message, "unable to authenticate") ||
		strings.Contains(message, "too many authentication failures")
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
