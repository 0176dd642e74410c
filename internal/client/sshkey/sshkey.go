// Package sshkey reads SSH keys in the formats that OpenSSH has, and by its rules. Start reading at [ReadIdentity].
package sshkey

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"
)

// The PEM types of private keys. x/crypto does not read encrypted PKCS#8.
const (
	openSSHType    = "OPENSSH PRIVATE KEY"
	encryptedPKCS8 = "ENCRYPTED PRIVATE KEY"
)

// ErrEncrypted says that a private key has a passphrase.
var ErrEncrypted = errors.New("it has a passphrase")

// Private is a private key without a passphrase.
type Private struct {
	Signer ssh.Signer
	// PEM is the key in a form that ssh.ParsePrivateKey reads.
	PEM []byte
}

// ParsePrivate parses a key in the OpenSSH, PEM or PKCS#8 format. Its error is ErrEncrypted for one with a passphrase.
func ParsePrivate(content []byte) (*Private, error) {
	block := findPrivateBlock(content)
	if block == nil {
		return nil, errors.New("it holds no private key")
	}

	encoded := pem.EncodeToMemory(block)
	signer, err := ssh.ParsePrivateKey(encoded)
	_, needsPassphrase := errors.AsType[*ssh.PassphraseMissingError](err)
	if needsPassphrase || block.Type == encryptedPKCS8 {
		return nil, ErrEncrypted
	}
	if err != nil {
		return nil, err
	}
	return &Private{Signer: signer, PEM: encoded}, nil
}

// Decrypt removes the passphrase from a key for which ParsePrivate has returned ErrEncrypted.
func Decrypt(content []byte, passphrase string) (*Private, error) {
	block := findPrivateBlock(content)
	var key crypto.PrivateKey
	var err error
	if block.Type == encryptedPKCS8 {
		key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(passphrase))
	} else {
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(pem.EncodeToMemory(block), []byte(passphrase))
	}

	// Only in OpenSSH's format can a wrong passphrase be told from other errors.
	if err != nil && block.Type == openSSHType && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, fmt.Errorf("it cannot be decrypted (%w); use it through the agent, "+
			"or encrypt it again with ssh-keygen -p -Z aes256-ctr", err)
	}
	if err != nil {
		return nil, errors.New("the passphrase is wrong")
	}

	plain, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return ParsePrivate(pem.EncodeToMemory(plain))
}

// findPrivateBlock skips any other blocks, such as the EC PARAMETERS that openssl ecparam writes first.
func findPrivateBlock(content []byte) *pem.Block {
	block, rest := pem.Decode(content)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	return block
}

// FindPublic returns the public key or the certificate that a key file stands for, without needing a passphrase. Like
// ssh, it looks at the content itself, then at PATH.pub, and then inside a private key. It returns nil if none has it.
func FindPublic(path string, content []byte) ssh.PublicKey {
	public := parsePublic(content)
	if public != nil {
		return public
	}
	beside, _ := readFile(path + ".pub") // A file that cannot be read has no key.
	public = parsePublic(beside)
	if public != nil {
		return public
	}
	return EmbeddedPublic(content)
}

func parsePublic(content []byte) ssh.PublicKey {
	public, _, _, _, _ := ssh.ParseAuthorizedKey(content) // Without a key, the result is nil.
	return public
}

// EmbeddedPublic returns the public half of a private key in OpenSSH's format, and nil for any other content. That
// half is never encrypted, and the stub of a hardware key has it too.
func EmbeddedPublic(content []byte) ssh.PublicKey {
	block := findPrivateBlock(content)
	if block == nil {
		return nil
	}
	body, isOpenSSH := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00"))

	var header struct {
		Cipher, KDF, KDFOptions string
		KeyCount                uint32
		Public                  []byte
		Rest                    []byte `ssh:"rest"`
	}
	if !isOpenSSH || ssh.Unmarshal(body, &header) != nil {
		return nil
	}
	public, _ := ssh.ParsePublicKey(header.Public) // It is nil for an unknown type of key.
	return public
}
