package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
)

// Keyring turns login keys into signers.
type Keyring struct {
	Key         seal.Key
	AgentSocket string
}

// Signers returns what to log in with, a certificate first, and a function to call once logged in.
func (k Keyring) Signers(ctx context.Context, login protocol.LoginKey) ([]ssh.Signer, func(), error) {
	signers, done, err := k.plainSigners(ctx, login)
	if err != nil || login.Certificate == "" {
		return signers, done, err
	}
	public, _ := login.Certificate.Parse()
	certificate, _ := public.(*ssh.Certificate)
	for _, signer := range signers {
		if certificate == nil {
			break
		}
		certified, err := ssh.NewCertSigner(certificate, signer)
		if err == nil {
			return append([]ssh.Signer{certified}, signers...), done, nil
		}
	}
	done()
	return nil, nil, errors.New("ssh.certificate is not for the key that is logged in with; name the matching pair")
}

func (k Keyring) plainSigners(ctx context.Context, login protocol.LoginKey) ([]ssh.Signer, func(), error) {
	if login.Private == "" && login.OrAgent {
		return k.agentSigners(ctx, "")
	}
	if login.Private == "" {
		return k.agentSigners(ctx, login.Public)
	}
	private, err := k.Key.Open(login.Private)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err == nil && login.OrAgent {
		more, done, err := k.agentSigners(ctx, "")
		if err == nil {
			return append([]ssh.Signer{signer}, more...), done, nil
		}
	}
	return []ssh.Signer{signer}, func() {}, err
}

func (k Keyring) agentSigners(ctx context.Context, only hostkey.Key) ([]ssh.Signer, func(), error) {
	missing := errors.New("there is no key to log in with; set ssh.key, or add one to the worker's SSH agent (SSH_AUTH_SOCK) with ssh-add")
	if only != "" {
		missing = fmt.Errorf("ssh.key (%s) has a passphrase or no private half, and is not in the worker's SSH agent; add it with ssh-add, or set ssh.passphrase", only.Fingerprint())
	}
	if k.AgentSocket == "" {
		return nil, nil, missing
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.AgentSocket)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (%w)", missing, err)
	}
	_ = conn.SetDeadline(time.Now().Add(2 * handshakeTimeout))
	signers, err := agent.NewClient(conn).Signers()
	signers = slices.DeleteFunc(signers, func(s ssh.Signer) bool { return only != "" && hostkey.PlainKeyOf(s.PublicKey()) != only })
	if len(signers) == 0 {
		return nil, nil, errors.Join(missing, err, conn.Close())
	}
	return signers, func() { _ = conn.Close() }, nil
}

// AgentHasKey reports whether the agent at the socket holds a key.
func AgentHasKey(socket string, key hostkey.Key) bool {
	_, done, err := Keyring{AgentSocket: socket}.agentSigners(context.Background(), key)
	if err == nil {
		done()
	}
	return err == nil
}
