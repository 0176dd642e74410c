package sshkey

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
)

// Identity is what ssh makes of an IdentityFile.
type Identity struct {
	// Public is the key by which ssh knows the file before it loads the private half. It may be nil.
	Public ssh.PublicKey
	// Private is nil if the file cannot sign, and Problem then says why.
	Private *Private
	Problem error
	// Mismatched is the key in a file whose .pub file is of another key. It can still sign for its KEY-cert.pub.
	Mismatched ssh.Signer
	// Content is kept for a key whose Problem is ErrEncrypted.
	Content []byte
}

// ReadIdentity reads an IdentityFile. A file that ssh would skip is no error, since an agent may have its key.
func ReadIdentity(path string) Identity {
	content, err := readFile(path)
	identity := Identity{Public: FindPublic(path, content), Problem: err}
	if err != nil {
		return identity
	}

	private, err := ParsePrivate(content)
	isPrivateKey := err == nil || errors.Is(err, ErrEncrypted)
	switch {
	case isPrivateKey && isOpenToOthers(path):
		identity.Problem = errors.New("others may access it; run chmod 600 on it")
	case errors.Is(err, ErrEncrypted):
		identity.Problem = fmt.Errorf("%w; add it with ssh-add, or name it in ssh.key", err)
		identity.Content = content
	case err != nil && identity.Public != nil:
		identity.Problem = errors.New("only an agent can sign with it, and none has it")
	case err != nil:
		identity.Problem = err
	case identity.Public != nil && !IsSameKey(identity.Public, private.Signer.PublicKey()):
		identity.Problem = errors.New("the .pub file beside it is of another key")
		identity.Mismatched = private.Signer
	default:
		identity.Private = private
	}
	return identity
}

// ReadCertificate returns the user certificate in PATH or in PATH.pub, or nil.
func ReadCertificate(path string) *ssh.Certificate {
	content, _ := readFile(path) // Like ssh, this ignores a file that it cannot read.
	certificate, isCertificate := FindPublic(path, content).(*ssh.Certificate)
	if !isCertificate || certificate.CertType != ssh.UserCert {
		return nil
	}
	return certificate
}

// IsSameKey reports whether two keys are equal, or certify equal keys. Neither may be nil.
func IsSameKey(a, b ssh.PublicKey) bool { return hostkey.PlainKeyOf(a) == hostkey.PlainKeyOf(b) }

func readFile(path string) ([]byte, error) {
	data, err := fileio.ReadRegular(path, fileio.MaxKeyBytes)
	if err != nil {
		return nil, err
	}
	content, err := text.Decode(data)
	return text.NormalizeNewlines(content), err
}

// isOpenToOthers has the rule by which ssh ignores a private key. It does not apply to another user's file.
func isOpenToOthers(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm()&0o077 != 0
}
