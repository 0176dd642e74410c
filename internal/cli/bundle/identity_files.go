package bundle

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshkey"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/spec/source"
)

// loadConfigured is load for a login whose key the spec does not name. It copies the first IdentityFile that exists, so
// that a worker on another machine has it too, and returns that file's path. Like ssh, it tolerates a file that cannot
// be used, since another may do.
func (l *keyLoader) loadConfigured(
	ctx context.Context, files source.Login, config sshtarget.Config,
) (name, copiedFile string) {
	path := firstExisting(config.IdentityFiles)
	paths := keyPaths{
		key:          path,
		certificate:  cmp.Or(files.Certificate.Path, configuredCertificate(path, config)),
		isConfigured: true,
		orAgent:      path != "" && !config.IdentitiesOnly,
	}
	if name, ok := l.names[paths]; ok {
		return name, path
	}

	var key loginKey
	var err error
	if path != "" {
		key, err = l.readIdentityFile(ctx, path, files.Passphrase, config.Agent)
		l.cannotSign[path] = key.private == nil && key.lockedFile == ""
	}
	if err != nil {
		l.problems.Add(cmp.Or(files.Passphrase.At, document.Position{File: path}), "%s: %v", path, err)
	}

	if files.Certificate.Path != "" {
		key.Certificate = l.readCertificate(files)
	} else if paths.certificate != "" {
		key.Certificate = readCertificateIfValid(paths.certificate)
	}
	return l.add(paths, key), path
}

func firstExisting(paths []string) string {
	for _, path := range paths {
		_, err := os.Stat(path)
		if err == nil && path != sshtarget.None {
			return path
		}
	}
	return ""
}

// configuredCertificate returns a path that need not exist. ssh looks beside a key only if no certificate is named.
func configuredCertificate(keyPath string, config sshtarget.Config) string {
	if len(config.CertificateFiles) > 0 || keyPath == "" {
		return firstExisting(config.CertificateFiles)
	}
	return strings.TrimSuffix(keyPath, ".pub") + "-cert.pub"
}

func readCertificateIfValid(path string) hostkey.Key {
	certificate := sshkey.ReadCertificate(path)
	if certificate == nil {
		return ""
	}
	return hostkey.KeyOf(certificate)
}

func (l *keyLoader) readIdentityFile(
	ctx context.Context, path string, passphrase source.Secret, identityAgent string,
) (loginKey, error) {
	identity := sshkey.ReadIdentity(path)
	isEncrypted := errors.Is(identity.Problem, sshkey.ErrEncrypted)
	canAsk := isEncrypted && l.operator.AskPassphrase != nil
	switch {
	case identity.Private != nil:
		return newLoginKey(identity.Private), nil
	case isEncrypted && passphrase.IsSet():
		return l.decryptWithSecret(identity.Content, passphrase)
	case identity.Public == nil && canAsk:
		// The question cannot wait, because the key's name comes from its public half.
		return l.askAndDecrypt(path, identity.Content)
	case identity.Public == nil:
		return loginKey{}, nil
	}

	key := newAgentKey(identity.Public)
	if canAsk && !l.isInAgent(ctx, identity.Public, identityAgent) {
		key.lockedFile = path
	}
	return key, nil
}
