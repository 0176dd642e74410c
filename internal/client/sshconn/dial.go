package sshconn

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	dialTimeout      = 10 * time.Second
	handshakeTimeout = 20 * time.Second
	// A connection is dead when a keepalive goes unanswered for as long as the next one is due.
	keepaliveEvery = 15 * time.Second
)

// dialer opens a TCP connection: directly, or from a bastion.
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// dial logs in, and returns the key that the host presented.
func (k Keyring) dial(ctx context.Context, target protocol.Hop, connect dialer) (*ssh.Client, ssh.PublicKey, error) {
	if target.Address == "" {
		return nil, nil, failure.Permanent.Errorf("the server has no address of the kind that ssh.ip or --ip asks for")
	}
	address := net.JoinHostPort(target.Address, strconv.Itoa(target.Port))
	dialing, stopDialing := context.WithTimeout(ctx, dialTimeout)
	defer stopDialing()
	socket, err := connect(dialing, "tcp", address)
	if err != nil {
		return nil, nil, failure.Unreachable.Wrap(err)
	}
	signers, done, err := k.Signers(ctx, target.Key)
	if err != nil {
		return nil, nil, failure.Permanent.Wrap(errors.Join(err, socket.Close()))
	}
	defer done()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var presented ssh.PublicKey
	conn, channels, requests, err := ssh.NewClientConn(socket, address, &ssh.ClientConfig{
		User:              target.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyAlgorithms: target.Trust.Algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			// Later calls are for re-keying, in which the host must stay the same.
			if presented != nil {
				return ssh.FixedHostKey(presented)("", nil, key)
			}
			presented = key
			return target.Trust.Check(target.Address, key)
		},
	})
	if err != nil {
		return nil, nil, classifyHandshake(ctx, target, address, err)
	}
	client := ssh.NewClient(conn, channels, requests)
	go keepAlive(client)
	return client, presented, nil
}

func classifyHandshake(ctx context.Context, target protocol.Hop, address string, err error) error {
	mismatch, ok := errors.AsType[*hostkey.MismatchError](err)
	if ok {
		return failure.WrongHostKey.Errorf("%s: %v", address, mismatch)
	}
	if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return failure.Permanent.Errorf("%s: %v; upgrade the host's SSH server", address, err)
	}
	// The library has no type for either of these.
	message := strings.ToLower(err.Error())
	if strings.Contains(message, "unable to authenticate") || strings.Contains(message, "too many authentication failures") {
		return failure.Permanent.Errorf("authentication failed for %s@%s; check ssh.user and ssh.key, and the host's authorized_keys", target.User, address)
	}
	if ctx.Err() != nil {
		return failure.Unreachable.Errorf("%s: no SSH handshake within %s", address, handshakeTimeout)
	}
	return failure.Unreachable.Errorf("%s: %v", address, err)
}

// keepAlive closes a connection that has gone silent, which a waiting session would never notice.
func keepAlive(client *ssh.Client) {
	for {
		time.Sleep(keepaliveEvery)
		watchdog := time.AfterFunc(keepaliveEvery, func() { _ = client.Close() })
		_, _, err := client.SendRequest("keepalive@openssh.com", true, nil)
		watchdog.Stop()
		if err != nil {
			return
		}
	}
}
