package remote

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/protocol"
)

const sshConfigDir = "/etc/ssh"

// reachHost never uses an old connection, so that every run sees the key that the host has now.
func (a *activities) reachHost(ctx context.Context, contact protocol.Contact) (protocol.Reached, error) {
	a.pool.forget(contact.Target)
	args := []string{contact.Target.Dir, contact.UID, string(contact.Claim), contact.FormerDir}
	words, key, err := a.pool.ask(ctx, contact.Target, invocation{script: "reach.sh", args: args})
	if err != nil {
		return protocol.Reached{}, err
	}
	return protocol.Reached{HostKey: hostkey.PlainKeyOf(key), UID: strings.Join(words[1:], " ")}, nil
}

func (a *activities) releaseHost(ctx context.Context, contact protocol.Contact) (protocol.None, error) {
	_, _, err := a.pool.ask(ctx, contact.Target, invocation{script: "release.sh", args: []string{contact.Target.Dir, contact.UID}})
	return protocol.None{}, err
}

func (a *activities) makeBootKey(context.Context, protocol.None) (protocol.BootKey, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return protocol.BootKey{}, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return protocol.BootKey{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return protocol.BootKey{}, err
	}
	sealed, err := a.key.Recipient().Seal(pem.EncodeToMemory(block))
	return protocol.BootKey{Public: hostkey.KeyOf(signer.PublicKey()), Private: sealed}, err
}

func (a *activities) makeHostKey(ctx context.Context, target protocol.Target) (key hostkey.Key, err error) {
	words, _, err := a.pool.ask(ctx, target, invocation{script: "make_host_key.sh", args: []string{sshConfigDir}, asRoot: true})
	switch {
	case err != nil:
		return "", err
	case words[0] == "booting":
		return "", protocol.NotReady.Errorf("cloud-init is still running")
	case len(words) < 3 || key.UnmarshalText([]byte(words[1]+" "+words[2])) != nil:
		return "", protocol.Refused.Errorf("ssh-keygen on the host made no usable key")
	}
	return key, nil
}

func (a *activities) useHostKey(ctx context.Context, target protocol.Target) (protocol.None, error) {
	defer a.pool.forget(target)
	_, _, err := a.pool.ask(ctx, target, invocation{script: "use_host_key.sh", args: []string{sshConfigDir}, asRoot: true})
	return protocol.None{}, err
}
