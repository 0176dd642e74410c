package spec

import (
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func (l *loader) sshSettings(m member, section sshSection) desired.SSH {
	settings := desired.SSH{
		Login:          section.planned(),
		Sudo:           section.Sudo.V,
		PrivateIP:      section.IP.V == "private",
		WorkDir:        string(section.WorkDir.V),
		ConnectTimeout: text.Duration(section.ConnectTimeout.Or(duration(10 * time.Minute))),
	}
	if l.options.PrivateIP != nil {
		settings.PrivateIP = *l.options.PrivateIP
	}
	if settings.PrivateIP && l.options.PrivateIP == nil && m.own.Address.IsSet() && !m.own.PrivateAddress.IsSet() {
		l.problems.Add(m.at, "ssh.ip is private, but %s has no private_address; add one, or set ssh.ip to public for it", m.name)
	}
	bastion := section.Bastion.V
	if bastion.Address.Valid {
		settings.Bastion = &desired.Bastion{Address: string(bastion.Address.V), Login: bastion.planned()}
	} else if bastion.Server.Valid {
		settings.Bastion = &desired.Bastion{Server: bastion.Server.V}
	}
	return settings
}

func (s loginSection) planned() desired.Login {
	login := desired.Login{User: string(s.User.V), Port: int(s.Port.V)}
	if s.HostKey.V != "" {
		login.Trust = hostkey.Trust{Source: "in the spec's host_key", Keys: []hostkey.Key{s.HostKey.V}}
	}
	return login
}

// access locates the files that an SSH section names.
func (l *loader) access(section sshSection, at document.Position) Access {
	access := Access{
		Host: l.login(section.loginSection), Bastion: l.login(section.Bastion.V.loginSection), BastionGiven: section.Bastion.IsSet(),
		KnownHosts: l.locate(section.KnownHosts), Config: l.locate(section.Config), At: at,
	}
	bastion := section.Bastion
	switch {
	case !bastion.IsSet() || len(bastion.Node.Fields) == 0:
	case bastion.V.Server.IsSet() && (bastion.V.Address.IsSet() || bastion.V.loginSection != loginSection{}):
		l.problems.Add(bastion.At(), "a bastion that is one of the cluster's servers is reached by that server's own settings; keep only server here")
	case !bastion.V.Address.IsSet() && !bastion.V.Server.IsSet():
		l.problems.Add(bastion.At(), "this bastion has no address; add one, name a server of the cluster, or write bastion: {} for none")
	}
	for _, item := range section.AuthorizedKeys.V {
		// An item is a file of keys, or a key itself.
		if new(hostkey.Key).UnmarshalText([]byte(item.V)) == nil {
			access.AuthorizedKeys = append(access.AuthorizedKeys, File{Content: string(item.V), At: item.At()})
		} else {
			access.AuthorizedKeys = append(access.AuthorizedKeys, l.locate(item))
		}
	}
	return access
}

func (l *loader) login(section loginSection) Login {
	return Login{Key: l.locate(section.Key), Certificate: l.locate(section.Certificate), Passphrase: l.secret(section.Passphrase.V)}
}
