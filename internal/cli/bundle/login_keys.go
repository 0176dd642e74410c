package bundle

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/client/sshkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/spec/source"
)

// loginKey is a login key that has not been sealed yet.
type loginKey struct {
	sshtarget.LoginKey
	// private is the key without a passphrase. It is nil for a key that must come from the worker's SSH agent.
	private []byte
	// lockedFile is set for an IdentityFile whose passphrase can be asked for, should a host need the key.
	lockedFile string
}

func newLoginKey(private *sshkey.Private) loginKey {
	return loginKey{LoginKey: sshtarget.LoginKey{Public: hostkey.KeyOf(private.Signer.PublicKey())}, private: private.PEM}
}

// newAgentKey returns a key of which only the public half is at hand.
func newAgentKey(public ssh.PublicKey) loginKey {
	return loginKey{LoginKey: sshtarget.LoginKey{Public: hostkey.PlainKeyOf(public)}}
}

func (k loginKey) sealFor(recipient seal.Recipient) (sshtarget.LoginKey, error) {
	if k.private == nil {
		return k.LoginKey, nil
	}
	sealed, err := recipient.Seal(k.private)
	k.Private = sealed
	return k.LoginKey, err
}

// keyLoader reads each login key once, however many servers use it.
type keyLoader struct {
	operator Operator
	secrets  *secrets.Reader
	problems *document.Problems
	// names has the name of each key that has been read.
	names  map[keyPaths]string
	byName map[string]loginKey
	// cannotSign is true for the path of an IdentityFile that has given no private key.
	cannotSign map[string]bool
}

type keyPaths struct {
	key         string
	certificate string
	// isConfigured is true if the paths are from the SSH configuration, and orAgent if that allows the agent's keys.
	isConfigured bool
	orAgent      bool
}

func newKeyLoader(operator Operator, reader *secrets.Reader, problems *document.Problems) *keyLoader {
	return &keyLoader{
		operator:   operator,
		secrets:    reader,
		problems:   problems,
		names:      map[keyPaths]string{},
		byName:     map[string]loginKey{},
		cannotSign: map[string]bool{},
	}
}

// load reads the key that the spec names and its certificate, and returns the name by which the desired state refers to
// the pair. identityAgent is the agent that the SSH configuration has for the host, if any.
func (l *keyLoader) load(ctx context.Context, files source.Login, identityAgent string) string {
	paths := keyPaths{key: files.Key.Path, certificate: files.Certificate.Path}
	if name, ok := l.names[paths]; ok {
		return name
	}

	key, err := l.readKey(ctx, files, identityAgent)
	if err != nil {
		l.problems.Add(files.Key.At, "%v", err)
	}
	key.Certificate = l.readCertificate(files)
	return l.add(paths, key)
}

// add returns the key's name. That consists of fingerprints, so it is the same on every machine.
func (l *keyLoader) add(paths keyPaths, key loginKey) string {
	name := strings.TrimSpace(key.Public.Fingerprint() + " " + key.Certificate.Fingerprint())
	if paths.orAgent {
		key.OrAgent = true
		name += " or the agent"
	}
	l.names[paths] = name
	// Another file may have had the private half of the same key.
	if l.byName[name].private == nil {
		l.byName[name] = key
	}
	return name
}

// privateKeyPaths returns the paths of the private keys that have been read.
func (l *keyLoader) privateKeyPaths() []string {
	var private []string
	for paths := range l.names {
		if !strings.HasSuffix(paths.key, ".pub") {
			private = append(private, paths.key)
		}
	}
	return private
}

func (l *keyLoader) readKey(ctx context.Context, files source.Login, identityAgent string) (loginKey, error) {
	path := files.Key.Path
	content, err := source.ReadFile(path, fileio.MaxKeyBytes)
	if err != nil {
		return loginKey{}, fmt.Errorf(
			"cannot read the SSH key: %w; make one with ssh-keygen, or remove ssh.key to use the agent", err)
	}
	content = text.NormalizeNewlines(content)

	private, parseErr := sshkey.ParsePrivate(content)
	if parseErr == nil {
		return newLoginKey(private), nil
	}
	if errors.Is(parseErr, sshkey.ErrEncrypted) {
		key, err := l.unlock(ctx, content, files, identityAgent)
		if err != nil {
			return loginKey{}, fmt.Errorf("%s: %w", path, err)
		}
		return key, nil
	}

	// The file is either the public key itself, or the stub of a hardware key.
	public := sshkey.FindPublic(path, content)
	if public == nil {
		return loginKey{}, fmt.Errorf("%s is not an SSH key (%w); name a private key in OpenSSH, PEM or PKCS#8 format",
			path, parseErr)
	}
	return newAgentKey(public), nil
}

// unlock gets at a key that has a passphrase. It tries ssh.passphrase, the agent and the terminal, in that order. With
// none of them, it still returns the public key, because the worker's agent may have the private one.
func (l *keyLoader) unlock(
	ctx context.Context, content []byte, files source.Login, identityAgent string,
) (loginKey, error) {
	if files.Passphrase.IsSet() {
		return l.decryptWithSecret(content, files.Passphrase)
	}

	// In the PEM formats the public half is encrypted too, and is known only from a .pub file.
	public := sshkey.EmbeddedPublic(content)
	if public == nil {
		public = sshkey.FindPublic(files.Key.Path, content)
	}
	canAsk := l.operator.AskPassphrase != nil
	switch {
	case public != nil && (!canAsk || l.isInAgent(ctx, public, identityAgent)):
		return newAgentKey(public), nil
	case canAsk:
		return l.askAndDecrypt(files.Key.Path, content)
	default:
		return loginKey{}, errors.New(
			"it has a passphrase; set ssh.passphrase, or add it to the agent and name its .pub file here")
	}
}

func (l *keyLoader) isInAgent(ctx context.Context, public ssh.PublicKey, identityAgent string) bool {
	return sshconn.AgentHasKey(ctx, hostkey.PlainKeyOf(public), identityAgent, l.operator.AgentSocket)
}

func (l *keyLoader) decryptWithSecret(content []byte, secret source.Secret) (loginKey, error) {
	passphrase, err := l.secrets.Read(secret)
	if err != nil {
		return loginKey{}, err
	}
	return decryptKey(content, passphrase)
}

func (l *keyLoader) askAndDecrypt(path string, content []byte) (loginKey, error) {
	passphrase, err := l.operator.AskPassphrase(path)
	if err != nil {
		return loginKey{}, err
	}
	return decryptKey(content, passphrase)
}

func decryptKey(content []byte, passphrase string) (loginKey, error) {
	private, err := sshkey.Decrypt(content, passphrase)
	if err != nil {
		return loginKey{}, err
	}
	return newLoginKey(private), nil
}

// readCertificate returns "" if there is none. Like OpenSSH, it looks for KEY-cert.pub if no certificate is named.
func (l *keyLoader) readCertificate(files source.Login) hostkey.Key {
	file := files.Certificate
	if file.Path == "" {
		file = source.File{Path: strings.TrimSuffix(files.Key.Path, ".pub") + "-cert.pub", At: files.Key.At}
		if files.Key.Path == "" || isMissing(file.Path) {
			return ""
		}
	}

	content, err := source.ReadFile(file.Path, fileio.MaxKeyBytes)
	if err != nil {
		l.problems.Add(file.At, "cannot read the certificate: %v", err)
		return ""
	}
	var certificate hostkey.Key
	err = certificate.UnmarshalText(content)
	if err != nil || !strings.Contains(string(certificate), "-cert-") {
		l.problems.Add(file.At, "%s is not an SSH certificate; name the -cert.pub file that ssh-keygen -s wrote", file.Path)
	}
	return certificate
}
