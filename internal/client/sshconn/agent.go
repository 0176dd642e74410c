package sshconn

import (
	"context"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// agentTimeout bounds the use of one connection to the agent, which has to last through a handshake.
const agentTimeout = 2 * handshakeTimeout

// AgentHasKey reports whether the agent at any of the sockets holds a key.
func AgentHasKey(ctx context.Context, key hostkey.Key, sockets ...string) bool {
	var o offer
	defer o.close()
	return len(o.findInAgents(ctx, key, sockets...)) > 0
}

// agentFor returns the socket of the agent that a configuration asks for. A standalone worker on another machine than
// the operator's does not have that socket, and uses its own agent instead.
func (k Keyring) agentFor(config sshtarget.Config) string {
	if config.Agent == sshtarget.None {
		return ""
	}
	_, err := os.Stat(config.Agent)
	if config.Agent == "" || (err != nil && k.IsStandalone) {
		return k.AgentSocket
	}
	return config.Agent
}

// findInAgents returns the signers for a key and its certificates, from the first agent that has any.
func (o *offer) findInAgents(ctx context.Context, wanted hostkey.Key, sockets ...string) []ssh.Signer {
	isOther := func(signer ssh.Signer) bool { return hostkey.PlainKeyOf(signer.PublicKey()) != wanted }
	for _, socket := range sockets {
		signers := slices.DeleteFunc(o.agentSigners(ctx, socket), isOther)
		if len(signers) > 0 {
			return signers
		}
	}
	return nil
}

// agentSigners returns an agent's keys. As with ssh, an agent that does not answer is like one without keys.
func (o *offer) agentSigners(ctx context.Context, socket string) []ssh.Signer {
	if socket == "" || socket == sshtarget.None {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		o.note("the agent does not answer: %v", err)
		return nil
	}
	// The agent's client takes no context, and only returns early if the socket is closed.
	ctx, disconnect := context.WithTimeout(ctx, agentTimeout)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	o.disconnectAgents = append(o.disconnectAgents, disconnect)

	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		o.note("the agent at %s lists no keys: %v", socket, err)
	}

	var parsed []ssh.Signer
	for _, signer := range signers {
		// The library leaves an agent's keys unparsed, so that a certificate among them does not look like one.
		public, err := ssh.ParsePublicKey(signer.PublicKey().Marshal())
		algorithmSigner, ok := signer.(ssh.AlgorithmSigner)
		if err == nil && ok {
			parsed = append(parsed, agentSigner{AlgorithmSigner: algorithmSigner, public: public})
		}
	}
	return parsed
}

// agentSigner is a key in an agent.
type agentSigner struct {
	ssh.AlgorithmSigner
	public ssh.PublicKey
}

func (s agentSigner) PublicKey() ssh.PublicKey { return s.public }
