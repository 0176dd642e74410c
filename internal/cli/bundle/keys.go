package bundle

import (
	"bytes"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

type loginKey struct {
	protocol.LoginKey
	// private has no passphrase. It is nil for a key that must come from the agent.
	private []byte
}

// loginKey reads a key and its certificate, and returns the plan's name for the pair.
func (g *gatherer) loginKey(files spec.Login) string {
	paths := [2]string{files.Key.Path, files.Certificate.Path}
	if name, read := g.keyNames[paths]; read {
		return name
	}
	var key loginKey
	if files.Key.Path != "" {
		key = g.readKey(files)
	}
	key.Certificate = g.readCertificate(files)
	name := strings.TrimSpace(key.Public.Fingerprint() + " " + key.Certificate.Fingerprint())
	g.keyNames[paths], g.keys[name] = name, key
	return name
}

func (g *gatherer) readKey(files spec.Login) (key loginKey) {
	file := files.Key
	content, err := fileio.Read(file.Path, fileio.MaxKeyBytes)
	if err != nil {
		g.problems.Add(file.At, "cannot read the SSH key: %v; make one with ssh-keygen, or remove ssh.key to use the agent", err)
		return key
	}
	content = bytes.ReplaceAll(document.ToUTF8(content), []byte("\r\n"), []byte("\n"))
	signer, err := ssh.ParsePrivateKey(content)
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		key.Public, key.private = hostkey.KeyOf(signer.PublicKey()), content
	case isLocked:
		if locked.PublicKey != nil {
			key.Public = hostkey.KeyOf(locked.PublicKey)
		}
		if err := g.unlock(&key, content, files); err != nil {
			g.problems.Add(file.At, "%s: %v", file.Path, err)
		}
	default:
		// A public key stands for its private half in the agent, as does the one beside a hardware key's stub.
		beside, _ := fileio.ReadRegular(file.Path+".pub", fileio.MaxKeyBytes)
		if key.Public.UnmarshalText(content) != nil && key.Public.UnmarshalText(beside) != nil || key.Public == "" {
			g.problems.Add(file.At, "%s is not an SSH key (%v); name a private key in OpenSSH or PEM format", file.Path, err)
		}
	}
	return key
}

// unlock tries ssh.passphrase, the agent and the terminal, in that order. Failing all, the worker's agent may yet have the key.
func (g *gatherer) unlock(key *loginKey, content []byte, files spec.Login) (err error) {
	var passphrase string
	switch {
	case files.Passphrase.Kind != "":
		passphrase, err = g.reader.Read(files.Passphrase)
	case key.Public != "" && (g.operator.AskPassphrase == nil || sshconn.AgentHasKey(g.operator.AgentSocket, key.Public)):
		return nil
	case g.operator.AskPassphrase == nil:
		return errors.New("it has a passphrase; set ssh.passphrase, or add it to the agent and name its .pub file here")
	default:
		passphrase, err = g.operator.AskPassphrase(files.Key.Path)
	}
	if err != nil {
		return err
	}
	private, err := ssh.ParseRawPrivateKeyWithPassphrase(content, []byte(passphrase))
	if err != nil {
		return errors.New("the passphrase is wrong")
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err == nil {
		key.Public, key.private = hostkey.KeyOf(signer.PublicKey()), pem.EncodeToMemory(block)
	}
	return err
}

// readCertificate finds KEY-cert.pub by itself, as OpenSSH does.
func (g *gatherer) readCertificate(files spec.Login) (certificate hostkey.Key) {
	file := files.Certificate
	if file.Path == "" {
		file = spec.File{Path: strings.TrimSuffix(files.Key.Path, ".pub") + "-cert.pub", At: files.Key.At}
		_, err := os.Stat(file.Path)
		if err != nil || files.Key.Path == "" {
			return ""
		}
	}
	content, err := fileio.Read(file.Path, fileio.MaxKeyBytes)
	if err != nil {
		g.problems.Add(file.At, "cannot read the certificate: %v", err)
	} else if certificate.UnmarshalText(document.ToUTF8(content)) != nil || !strings.Contains(string(certificate), "-cert-") {
		g.problems.Add(file.At, "%s is not an SSH certificate; name the -cert.pub file that ssh-keygen -s wrote", file.Path)
	}
	return certificate
}
