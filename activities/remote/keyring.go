package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

// keyring turns login keys into signers.
type keyring struct {
	key         seal.Key
	agentSocket string
}

// signers returns what to log in with, and a function to call once logged in.
func (k keyring) signers(ctx context.Context, login protocol.LoginKey) ([]ssh.Signer, func(), error) {
	if login.Private == "" {
		return k.agentSigners(ctx, login.Public)
	}
	private, err := k.key.Open(login.Private)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.ParsePrivateKey(private)
	return []ssh.Signer{signer}, func() {}, err
}

func (k keyring) agentSigners(ctx context.Context, only hostkey.Key) ([]ssh.Signer, func(), error) {
	missing := errors.New("there is no key to log in with; set ssh.key, or add one to the worker's SSH agent (SSH_AUTH_SOCK) with ssh-add")
	if only != "" {
		missing = fmt.Errorf("ssh.key (%s) has a passphrase or no private half, and is not in the worker's SSH agent; add it with ssh-add", only.Fingerprint())
	}
	if k.agentSocket == "" {
		return nil, nil, missing
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.agentSocket)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (%w)", missing, err)
	}
	_ = conn.SetDeadline(time.Now().Add(2 * handshakeTimeout))
	signers, err := agent.NewClient(conn).Signers()
	signers = slices.DeleteFunc(signers, func(s ssh.Signer) bool { return only != "" && hostkey.KeyOf(s.PublicKey()) != only })
	if len(signers) == 0 {
		return nil, nil, errors.Join(missing, err, conn.Close())
	}
	return signers, func() { _ = conn.Close() }, nil
}

func (a *activities) checkLoginKeys(ctx context.Context, check protocol.KeyCheck) ([]protocol.CloudKey, error) {
	p, err := a.blobs.Plan(ctx, check.Cluster, check.Plan)
	if err != nil {
		return nil, err
	}
	credentials, err := a.blobs.Credentials(ctx, check.Cluster, check.Credentials)
	if err != nil {
		return nil, err
	}
	public := map[string]hostkey.Key{}
	var forCloud []protocol.CloudKey
	for i, server := range p.Servers {
		name := server.SSH.Key
		if !check.Selected.Has(i) {
			continue
		}
		if public[name] == "" {
			signers, done, err := a.pool.keyring.signers(ctx, credentials.Keys[name])
			if err != nil {
				return nil, protocol.Refused.Errorf("%s: %v", server.Name, err)
			}
			done()
			public[name] = hostkey.PlainKeyOf(signers[0].PublicKey())
		}
		if key := (protocol.CloudKey{Name: name, Public: public[name]}); server.Hetzner != nil && !slices.Contains(forCloud, key) {
			forCloud = append(forCloud, key)
		}
	}
	return forCloud, nil
}
