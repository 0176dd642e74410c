package source

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/spec/schema"
)

// SSHAccess locates the files that an ssh section names. at is where the spec defines the server that uses them.
func (r *Resolver) SSHAccess(section schema.SSH, at document.Position) SSHAccess {
	access := SSHAccess{
		Host:         r.login(section.Login),
		Bastion:      r.login(section.Bastion.V.Login),
		KnownHosts:   r.File(section.KnownHosts),
		Config:       r.File(section.Config),
		BastionIsSet: section.Bastion.IsSet(),
		At:           at,
	}
	for _, item := range section.AuthorizedKeys.V {
		access.AuthorizedKeys = append(access.AuthorizedKeys, r.authorizedKeys(item))
	}
	return access
}

func (r *Resolver) login(section schema.Login) Login {
	return Login{
		Key:         r.File(section.Key),
		Certificate: r.File(section.Certificate),
		Passphrase:  r.Secret(section.Passphrase.V),
	}
}

// authorizedKeys resolves an item that is either a public key or the path of a file of them.
func (r *Resolver) authorizedKeys(item document.Value[schema.LocalPath]) File {
	isKey := schema.Validate[hostkey.Key](string(item.V)) == nil
	if isKey {
		return File{Content: string(item.V), At: item.At()}
	}
	return r.File(item)
}
