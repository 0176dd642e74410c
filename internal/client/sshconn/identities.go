package sshconn

import (
	"context"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/model/sshtarget"
)

// copiedCertificate takes the place of a path for the certificate that the command has copied.
const copiedCertificate = "the certificate"

// identity is a key or a certificate that ssh would offer.
type identity struct {
	// public is nil for a PEM file with no .pub file beside it. ssh cannot match such a file with a key in the agent.
	public ssh.PublicKey
	// signer is nil until a private half has been found.
	signer ssh.Signer
	// path and problem say why a file cannot sign.
	path    string
	problem error
}

// addConfiguredKeys adds the keys that ssh would offer.
func (o *offer) addConfiguredKeys(ctx context.Context, login sshtarget.LoginKey) error {
	identities, err := o.listIdentities(ctx, login)
	if err != nil {
		return err
	}

	var signers []ssh.Signer
	for _, id := range identities {
		signer := id.findSigner(identities)
		canSign := signer != nil
		if !canSign && id.problem != nil {
			o.note("%s is skipped: %v", id.path, id.problem)
		}
		if !canSign && id.public != nil {
			signer = &publicOnly{key: id.public}
		}

		signer, isAllowed := restrictAlgorithms(signer, login.Config)
		if !isAllowed {
			continue
		}
		signers = append(signers, signer)
		if !canSign {
			o.publicOnly = append(o.publicOnly, signer)
		}
	}
	o.addMissing(signers)
	return nil
}

// listIdentities keeps the order of ssh, since a host allows only a few tries: first each CertificateFile, then the
// agent's keys that are also in a file, then its other keys, and last the other files.
func (o *offer) listIdentities(ctx context.Context, login sshtarget.LoginKey) ([]identity, error) {
	config := login.Config
	files, err := o.keyring.readIdentityFiles(login)
	if err != nil {
		return nil, err
	}
	certificates := readCertificateFiles(login, files)

	var listed, unlisted []identity
	for _, signer := range o.agentSigners(ctx, o.keyring.agentFor(config)) {
		inAgent := identity{public: signer.PublicKey(), signer: signer}
		i := slices.IndexFunc(files, func(file identity) bool { return isEqualKey(file.public, inAgent.public) })
		if i >= 0 {
			files = slices.Delete(files, i, i+1)
			listed = append(listed, inAgent)
		} else if !config.IdentitiesOnly {
			unlisted = append(unlisted, inAgent)
		}
	}

	// A key that is ruled out may not sign for its certificate either.
	all := slices.Concat(certificates, listed, unlisted, files)
	return slices.DeleteFunc(all, func(id identity) bool { return id.isRuledOut(config) }), nil
}

// isRuledOut is false for a file whose public half is not known.
func (id identity) isRuledOut(config sshtarget.Config) bool {
	if id.public == nil {
		return false
	}
	_, isAllowed := restrictAlgorithms(&publicOnly{key: id.public}, config)
	return !isAllowed
}

// findSigner pairs a certificate from a file with its key among the others. It returns nil if nothing can sign.
func (id identity) findSigner(others []identity) ssh.Signer {
	certificate, isCertificate := id.public.(*ssh.Certificate)
	isComplete := id.signer != nil && isEqualKey(id.signer.PublicKey(), id.public)
	if !isCertificate || isComplete {
		return id.signer
	}

	for _, other := range append([]identity{id}, others...) {
		// A file whose public half is not known belongs only to the certificate that is named after it.
		isUnrelated := other.public == nil && id.path != copiedCertificate && !isCertificateOf(other.path, id.path)
		if other.signer == nil || isUnrelated {
			continue
		}
		certified, err := ssh.NewCertSigner(certificate, other.signer)
		if err == nil {
			return certified
		}
	}
	return nil
}

func isCertificateOf(keyPath, certificatePath string) bool {
	return certificatePath == keyPath+"-cert.pub" || certificatePath == keyPath+".pub"
}
