package sshconn

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/client/sshkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// readIdentityFiles returns each file's key. Unless there is a CertificateFile, it is followed by its KEY-cert.pub.
func (k Keyring) readIdentityFiles(login sshtarget.LoginKey) ([]identity, error) {
	config := login.Config
	paths := config.IdentityFiles
	if len(paths) == 0 {
		paths = k.defaultIdentityFiles()
	}

	var files []identity
	for _, path := range paths {
		if path == sshtarget.None {
			continue
		}
		read := sshkey.ReadIdentity(path)
		file := newFileIdentity(read, path)
		if len(config.IdentityFiles) == 0 && errors.Is(file.problem, fs.ErrNotExist) {
			file.problem = nil
		}
		if path == config.CopiedFile {
			if err := k.useCopy(&file, login); err != nil {
				return nil, err
			}
		}
		files = append(files, file)

		certificate := sshkey.ReadCertificate(path + "-cert")
		if certificate != nil && len(config.CertificateFiles) == 0 {
			files = append(files, identity{public: certificate, signer: read.Mismatched, path: path + "-cert.pub"})
		}
	}
	return files, nil
}

func (k Keyring) defaultIdentityFiles() []string {
	if k.Home == "" {
		return nil
	}
	var paths []string
	for _, name := range []string{"id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"} {
		paths = append(paths, filepath.Join(k.Home, ".ssh", name))
	}
	return paths
}

func newFileIdentity(read sshkey.Identity, path string) identity {
	file := identity{public: read.Public, path: path, problem: read.Problem}
	if read.Private != nil {
		file.signer = read.Private.Signer
	}
	return file
}

// useCopy replaces a file with the copy that the command has made of it, unless the file is that key and can sign.
// A worker on another machine may have no file at the path, or a key of its own.
func (k Keyring) useCopy(file *identity, login sshtarget.LoginKey) error {
	public, _ := login.Public.Parse() // It is nil if the command could make nothing of the file.
	if public == nil || (file.signer != nil && sshkey.IsSameKey(file.signer.PublicKey(), public)) {
		return nil
	}
	hasPrivate := login.Private != "" && !login.Config.CopyIsPublic
	addsNothing := !hasPrivate && file.public != nil && sshkey.IsSameKey(file.public, public)
	if addsNothing {
		return nil
	}

	file.public = public
	file.signer = nil
	if !hasPrivate {
		return nil
	}
	var err error
	file.signer, err = k.openPrivateKey(login.Private)
	return err
}

// readCertificateFiles returns the certificates that are configured. The command's copy of one is used only if this
// machine has no certificate for the same key, because a file may have been renewed since.
func readCertificateFiles(login sshtarget.LoginKey, identityFiles []identity) []identity {
	var certificates []identity
	for _, path := range login.Config.CertificateFiles {
		certificate := sshkey.ReadCertificate(path)
		if certificate != nil {
			certificates = append(certificates, newCertificateIdentity(certificate, path))
		}
	}

	copied := parseCertificate(login.Certificate)
	if copied == nil {
		return certificates
	}
	certifiesSameKey := func(id identity) bool {
		_, isCertificate := id.public.(*ssh.Certificate)
		return isCertificate && sshkey.IsSameKey(id.public, copied)
	}
	if slices.ContainsFunc(slices.Concat(certificates, identityFiles), certifiesSameKey) {
		return certificates
	}
	return slices.Insert(certificates, 0, newCertificateIdentity(copied, copiedCertificate))
}

func newCertificateIdentity(certificate *ssh.Certificate, path string) identity {
	return identity{public: certificate, path: path, problem: errors.New("it is for none of the keys")}
}
