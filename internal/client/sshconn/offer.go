package sshconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// errRefused ends a handshake in which the host has accepted none of the keys.
var errRefused = errors.New("the host accepts none of the keys")

// offer is the keys that one login offers to a host, in order.
type offer struct {
	keyring Keyring
	// isNamed is true if the spec names the key.
	isNamed bool
	signers []ssh.Signer
	// publicOnly has those of the signers whose private half is missing.
	publicOnly []ssh.Signer
	// notes say why keys could not be used.
	notes []string
	// disconnectAgents has a function for each agent that the signers use.
	disconnectAgents []context.CancelFunc
}

func (o *offer) close() {
	for _, disconnect := range o.disconnectAgents {
		disconnect()
	}
}

func (o *offer) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(o.notes, note) {
		o.notes = append(o.notes, note)
	}
}

// addMissing adds the signers whose keys were not in the offer before the call.
func (o *offer) addMissing(signers []ssh.Signer) {
	earlier := slices.Clone(o.signers)
	for _, signer := range signers {
		if !containsKey(earlier, signer.PublicKey()) {
			o.signers = append(o.signers, signer)
		}
	}
}

func containsKey(signers []ssh.Signer, key ssh.PublicKey) bool {
	return slices.ContainsFunc(signers, func(signer ssh.Signer) bool { return isEqualKey(signer.PublicKey(), key) })
}

// isEqualKey tells a certificate from the key that it certifies. A nil key equals none.
func isEqualKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && hostkey.KeyOf(a) == hostkey.KeyOf(b)
}

// publicKeys returns the keys that can sign.
func (o *offer) publicKeys() []hostkey.Key {
	var keys []hostkey.Key
	for _, signer := range o.signers {
		if !slices.Contains(o.publicOnly, signer) {
			keys = append(keys, hostkey.PlainKeyOf(signer.PublicKey()))
		}
	}
	return keys
}

// authenticator returns the callback that offers the keys one at a time. Given all at once, the library would give up
// at the first that fails to sign, and would never offer a second one to a host that asks for two.
func (o *offer) authenticator() ssh.ClientAuthCallback {
	offered := 0
	limit := len(o.signers)
	acceptedKeys := 0
	return func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		// After a partial success, every key gets another turn.
		if len(state.PartialSuccessMethods) > acceptedKeys {
			acceptedKeys = len(state.PartialSuccessMethods)
			limit = offered + len(o.signers)
		}
		// Without any method, the connection has failed, and the library has the error.
		if len(state.AllowedMethods) == 0 {
			return nil, nil
		}
		if offered == limit || !slices.Contains(state.AllowedMethods, "publickey") {
			return nil, errRefused
		}

		signer := o.signers[offered%len(o.signers)]
		offered++
		return ssh.PublicKeys(signer), nil
	}
}

// explainRefusal says what to do about a host that has accepted none of the keys.
func (o *offer) explainRefusal() string {
	if len(o.publicKeys()) == 0 {
		return o.explainNoKey()
	}
	return "check ssh.user and ssh.key, and the host's authorized_keys" + o.explanations()
}

func (o *offer) explainNoKey() string {
	return "there is no key to log in with; set ssh.key, " +
		"or add one to the worker's SSH agent (SSH_AUTH_SOCK) with ssh-add" + o.explanations()
}

// explanations returns the notes as the end of a message.
func (o *offer) explanations() string {
	var message strings.Builder
	needsOperator := !o.isNamed || len(o.signers) == 0
	if o.keyring.IsStandalone && needsOperator {
		message.WriteString("; slipway worker has its own agent and key files, and not those on your machine")
	}
	for _, note := range o.notes {
		message.WriteString("; " + note)
	}
	return message.String()
}

// publicOnly is a key that cannot sign. ssh offers such a key too, and the host counts it towards MaxAuthTries.
type publicOnly struct{ key ssh.PublicKey }

func (p *publicOnly) PublicKey() ssh.PublicKey { return p.key }

func (p *publicOnly) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return p.SignWithAlgorithm(random, data, "")
}

func (*publicOnly) SignWithAlgorithm(io.Reader, []byte, string) (*ssh.Signature, error) {
	return nil, errors.New("the private key is not available")
}
