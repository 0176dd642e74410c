package bundle

import (
	"encoding/pem"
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
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/spec/source"
)

// loginKey is a login key that has not been sealed yet.
type loginKey struct {
	sshtarget.LoginKey
	// private is the key without a passphrase. It is nil for a key that must come from the worker's SSH agent.
	private []byte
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
}

type keyPaths struct {
	key         string
	certificate string
}

func newKeyLoader(operator Operator, reader *secrets.Reader, problems *document.Problems) *keyLoader {
	return &keyLoader{
		operator: operator,
		secrets:  reader,
		problems: problems,
		names:    map[keyPaths]string{},
		byName:   map[string]loginKey{},
	}
}

// load reads a key and its certificate, and returns the name by which the desired state refers to the pair. The name
// consists of their fingerprints, so it is the same on every machine. It is empty for any key of the agent.
func (l *keyLoader) load(files source.Login) string {
	paths := keyPaths{key: files.Key.Path, certificate: files.Certificate.Path}
	if name, ok := l.names[paths]; ok {
		return name
	}

	var key loginKey
	var err error
	if files.Key.Path != "" {
		key, err = l.readKey(files)
		if err != nil {
			l.problems.Add(files.Key.At, "%v", err)
		}
	}
	key.Certificate = l.readCertificate(files)

	name := strings.TrimSpace(key.Public.Fingerprint() + " " + key.Certificate.Fingerprint())
	l.names[paths] = name
	l.byName[name] = key
	return name
}

// withAgentFallback adds a variant of a key that falls back to the agent's keys, and returns its name.
func (l *keyLoader) withAgentFallback(name string) string {
	key := l.byName[name]
	key.OrAgent = true
	variant := name + " or the agent"
	l.byName[variant] = key
	return variant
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

func (l *keyLoader) readKey(files source.Login) (loginKey, error) {
	path := files.Key.Path
	content, err := source.ReadFile(path, fileio.MaxKeyBytes)
	if err != nil {
		return loginKey{}, fmt.Errorf(
			"cannot read the SSH key: %w; make one with ssh-keygen, or remove ssh.key to use the agent", err)
	}
	content = text.NormalizeNewlines(content)

	signer, parseErr := ssh.ParsePrivateKey(content)
	if parseErr == nil {
		return newLoginKey(hostkey.KeyOf(signer.PublicKey()), content), nil
	}

	encrypted, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](parseErr)
	if isEncrypted {
		key, err := l.unlock(content, encrypted.PublicKey, files)
		if err != nil {
			return loginKey{}, fmt.Errorf("%s: %w", path, err)
		}
		return key, nil
	}

	public := findPublicKey(path, content)
	if public == "" {
		return loginKey{}, fmt.Errorf("%s is not an SSH key (%w); name a private key in OpenSSH or PEM format",
			path, parseErr)
	}
	return newLoginKey(public, nil), nil
}

func newLoginKey(public hostkey.Key, private []byte) loginKey {
	return loginKey{LoginKey: sshtarget.LoginKey{Public: public}, private: private}
}

// findPublicKey returns the public key that a file stands for in the agent, or "". The file is either the public key
// itself, or the stub of a hardware key with a .pub file beside it.
func findPublicKey(path string, content []byte) hostkey.Key {
	var public hostkey.Key
	if public.UnmarshalText(content) == nil {
		return public
	}
	beside, err := fileio.ReadRegular(path+".pub", fileio.MaxKeyBytes)
	if err != nil || public.UnmarshalText(beside) != nil {
		return ""
	}
	return public
}

// unlock gets at a key that has a passphrase. It tries ssh.passphrase, the agent and the terminal, in that order. With
// none of them, it still returns the public key, because the worker's agent may have the private one.
// public is nil for a key in PEM format, whose public half is encrypted too.
func (l *keyLoader) unlock(content []byte, public ssh.PublicKey, files source.Login) (loginKey, error) {
	if files.Passphrase.IsSet() {
		passphrase, err := l.secrets.Read(files.Passphrase)
		if err != nil {
			return loginKey{}, err
		}
		return decryptKey(content, passphrase)
	}

	canAsk := l.operator.AskPassphrase != nil
	if public != nil {
		key := hostkey.KeyOf(public)
		if !canAsk || sshconn.AgentHasKey(l.operator.AgentSocket, key) {
			return newLoginKey(key, nil), nil
		}
	}
	if !canAsk {
		return loginKey{}, errors.New(
			"it has a passphrase; set ssh.passphrase, or add it to the agent and name its .pub file here")
	}

	passphrase, err := l.operator.AskPassphrase(files.Key.Path)
	if err != nil {
		return loginKey{}, err
	}
	return decryptKey(content, passphrase)
}

func decryptKey(content []byte, passphrase string) (loginKey, error) {
	private, err := ssh.ParseRawPrivateKeyWithPassphrase(content, []byte(passphrase))
	if err != nil {
		return loginKey{}, errors.New("the passphrase is wrong")
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return loginKey{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return loginKey{}, err
	}
	return newLoginKey(hostkey.KeyOf(signer.PublicKey()), pem.EncodeToMemory(block)), nil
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
