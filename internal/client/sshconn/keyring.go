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
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// agentTimeout bounds the use of one connection to the agent, which has to last through a handshake.
const agentTimeout = 2 * handshakeTimeout

// Keyring turns login keys into signers.
type Keyring struct {
	// Key opens the sealed private keys.
	Key seal.Key
	// AgentSocket is the path of the SSH agent's socket. It is empty if there is no agent.
	AgentSocket string
}

// Signers returns the keys to offer, in order, with the certificate first if there is one.
// The caller must call closeAgent once it has logged in.
func (k Keyring) Signers(
	ctx context.Context, login sshtarget.LoginKey,
) (signers []ssh.Signer, closeAgent func(), err error) {
	signers, closeAgent, err = k.plainSigners(ctx, login)
	if err != nil {
		return nil, nil, err
	}
	if login.Certificate == "" {
		return signers, closeAgent, nil
	}

	certified := signerForCertificate(login.Certificate, signers)
	if certified == nil {
		closeAgent()
		return nil, nil, errors.New("ssh.certificate is not for the key that is logged in with; name the matching pair")
	}
	return append([]ssh.Signer{certified}, signers...), closeAgent, nil
}

// signerForCertificate returns nil unless encoded is a certificate for one of the signers.
func signerForCertificate(encoded hostkey.Key, signers []ssh.Signer) ssh.Signer {
	public, err := encoded.Parse()
	if err != nil {
		return nil
	}
	certificate, ok := public.(*ssh.Certificate)
	if !ok {
		return nil
	}
	for _, signer := range signers {
		certified, err := ssh.NewCertSigner(certificate, signer)
		if err == nil {
			return certified
		}
	}
	return nil
}

// anyAgentKey makes agentSigners return all of the agent's keys.
const anyAgentKey hostkey.Key = ""

func (k Keyring) plainSigners(ctx context.Context, login sshtarget.LoginKey) ([]ssh.Signer, func(), error) {
	if login.Private == "" && login.OrAgent {
		return k.agentSigners(ctx, anyAgentKey)
	}
	if login.Private == "" {
		return k.agentSigners(ctx, login.Public)
	}

	private, err := k.Key.Open(login.Private)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return nil, nil, err
	}

	if login.OrAgent {
		// The agent is optional here, because there is a key to try without it.
		fromAgent, closeAgent, err := k.agentSigners(ctx, anyAgentKey)
		if err == nil {
			return append([]ssh.Signer{signer}, fromAgent...), closeAgent, nil
		}
	}
	return []ssh.Signer{signer}, func() {}, nil
}

// agentSigners returns the agent's signers for a key, and a function that closes the connection to the agent.
func (k Keyring) agentSigners(ctx context.Context, wanted hostkey.Key) ([]ssh.Signer, func(), error) {
	if k.AgentSocket == "" {
		return nil, nil, notInAgentError(wanted)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.AgentSocket)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (%w)", notInAgentError(wanted), err)
	}
	closeAgent := func() { _ = conn.Close() }
	_ = conn.SetDeadline(time.Now().Add(agentTimeout)) // It fails only for a closed connection.

	signers, err := agent.NewClient(conn).Signers()
	if wanted != anyAgentKey {
		signers = slices.DeleteFunc(signers, func(s ssh.Signer) bool { return hostkey.PlainKeyOf(s.PublicKey()) != wanted })
	}
	if len(signers) == 0 {
		closeAgent()
		return nil, nil, errors.Join(notInAgentError(wanted), err)
	}
	return signers, closeAgent, nil
}

func notInAgentError(wanted hostkey.Key) error {
	if wanted == anyAgentKey {
		return errors.New("there is no key to log in with; set ssh.key, " +
			"or add one to the worker's SSH agent (SSH_AUTH_SOCK) with ssh-add")
	}
	return fmt.Errorf("ssh.key (%s) has a passphrase or no private half, and is not in the worker's SSH agent; "+
		"add it with ssh-add, or set ssh.passphrase", wanted.Fingerprint())
}

// AgentHasKey reports whether the agent at the socket holds a key.
func AgentHasKey(socket string, key hostkey.Key) bool {
	_, closeAgent, err := Keyring{AgentSocket: socket}.agentSigners(context.Background(), key)
	if err != nil {
		return false
	}
	closeAgent()
	return true
}
