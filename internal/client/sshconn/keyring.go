package sshconn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// Keyring is what a worker has for logging in, and what it allows.
type Keyring struct {
	// Key opens the sealed private keys, commands and passwords.
	Key seal.Key
	// AgentSocket is the path of the SSH agent's socket. It is empty if there is no agent.
	AgentSocket string
	// Home is the folder whose .ssh has the default keys. If it is empty, there are none.
	Home string
	// IsStandalone is true for slipway worker, which need not be on the operator's machine.
	IsStandalone bool
	// AllowsProxyCommand lets a login start its ProxyCommand.
	AllowsProxyCommand bool
	// RefusalsDir is where the passwords that sudo has refused are noted. If it is empty, they are not.
	RefusalsDir string
}

// PublicKeys returns the keys with which the worker can sign for a login, in the order in which it offers them. The
// result may be empty, since some servers ask for no key.
func (k Keyring) PublicKeys(ctx context.Context, login sshtarget.LoginKey) ([]hostkey.Key, error) {
	offer, err := k.newOffer(ctx, login)
	if err != nil {
		return nil, err
	}
	defer offer.close()
	return offer.publicKeys(), nil
}

// FirstPublicKey is like PublicKeys, but its error explains why there is no key.
func (k Keyring) FirstPublicKey(ctx context.Context, login sshtarget.LoginKey) (hostkey.Key, error) {
	offer, err := k.newOffer(ctx, login)
	if err != nil {
		return "", err
	}
	defer offer.close()

	keys := offer.publicKeys()
	if len(keys) == 0 {
		return "", errors.New(offer.explainNoKey())
	}
	return keys[0], nil
}

// newOffer collects the keys for a login. The caller must close the offer once it has logged in.
func (k Keyring) newOffer(ctx context.Context, login sshtarget.LoginKey) (*offer, error) {
	o := &offer{keyring: k, isNamed: login.IsNamed()}
	if err := o.fill(ctx, login); err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

func (o *offer) fill(ctx context.Context, login sshtarget.LoginKey) error {
	if login.IsNamed() {
		if err := o.addNamedKey(ctx, login); err != nil {
			return err
		}
		if !login.Config.IsFallback {
			return nil
		}
		return o.addConfiguredKeys(ctx, sshtarget.LoginKey{Config: login.Config})
	}

	if login.Config.IsFallback {
		o.signers = o.agentSigners(ctx, o.keyring.AgentSocket)
		o.prependCertificate(login.Certificate)
	}
	return o.addConfiguredKeys(ctx, login)
}

// addNamedKey adds the key that the spec names, with its certificate first if it has one.
func (o *offer) addNamedKey(ctx context.Context, login sshtarget.LoginKey) error {
	if login.Private != "" {
		signer, err := o.keyring.openPrivateKey(login.Private)
		if err != nil {
			return err
		}
		o.signers = []ssh.Signer{signer}
	} else {
		o.signers = o.findInAgents(ctx, login.Public, login.Config.Agent, o.keyring.AgentSocket)
	}
	if login.OrAgent {
		o.addMissing(o.agentSigners(ctx, o.keyring.AgentSocket))
	}

	if len(o.signers) == 0 {
		return fmt.Errorf("ssh.key (%s) has a passphrase or no private half, and is not in the worker's SSH agent; "+
			"add it with ssh-add, or set ssh.passphrase%s", login.Public.Fingerprint(), o.explanations())
	}
	if login.Certificate != "" && !o.prependCertificate(login.Certificate) {
		return errors.New("ssh.certificate is not for the key that is logged in with; name the matching pair")
	}
	return nil
}

// prependCertificate reports whether encoded is a certificate for one of the keys so far.
func (o *offer) prependCertificate(encoded hostkey.Key) bool {
	certificate := parseCertificate(encoded)
	if certificate == nil {
		return false
	}
	for _, signer := range o.signers {
		certified, err := ssh.NewCertSigner(certificate, signer)
		if err == nil {
			o.signers = slices.Insert(o.signers, 0, certified)
			return true
		}
	}
	return false
}

// parseCertificate returns nil for anything else.
func parseCertificate(encoded hostkey.Key) *ssh.Certificate {
	public, _ := encoded.Parse()
	certificate, _ := public.(*ssh.Certificate)
	return certificate
}

func (k Keyring) openPrivateKey(sealed seal.Sealed) (ssh.Signer, error) {
	content, err := k.Key.Open(sealed)
	if err != nil {
		return nil, err
	}
	private, err := sshkey.ParsePrivate(content)
	if err != nil {
		return nil, err
	}
	return private.Signer, nil
}
