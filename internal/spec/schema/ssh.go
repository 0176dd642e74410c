package schema

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
)

// SSH is an ssh section, at the top level or among the Traits.
type SSH struct {
	Login
	Sudo           document.Value[bool]                        `key:"sudo"`
	SudoPassword   document.Value[SecretRef]                   `key:"sudo_password"`
	IP             document.Value[Enum[addressKinds]]          `key:"ip"`
	WorkDir        document.Value[RemotePath]                  `key:"work_dir"`
	KnownHosts     document.Value[LocalPath]                   `key:"known_hosts"`
	Config         document.Value[LocalPath]                   `key:"config"`
	ConnectTimeout document.Value[Duration]                    `key:"connect_timeout"`
	AuthorizedKeys document.Value[[]document.Value[LocalPath]] `key:"authorized_keys"`
	Bastion        document.Value[Bastion]                     `key:"bastion"`
}

func (s SSH) over(inherited SSH) SSH {
	return SSH{
		Login:          s.Login.over(inherited.Login),
		Sudo:           s.Sudo.Over(inherited.Sudo),
		SudoPassword:   s.SudoPassword.Over(inherited.SudoPassword),
		IP:             s.IP.Over(inherited.IP),
		WorkDir:        s.WorkDir.Over(inherited.WorkDir),
		KnownHosts:     s.KnownHosts.Over(inherited.KnownHosts),
		Config:         s.Config.Over(inherited.Config),
		ConnectTimeout: s.ConnectTimeout.Over(inherited.ConnectTimeout),
		AuthorizedKeys: s.AuthorizedKeys.Over(inherited.AuthorizedKeys),
		Bastion:        s.Bastion.Over(inherited.Bastion),
	}
}

// Login holds the settings that a host and a bastion have in common.
type Login struct {
	User        document.Value[UserName]    `key:"user"`
	Port        document.Value[Port]        `key:"port"`
	Key         document.Value[LocalPath]   `key:"key"`
	Certificate document.Value[LocalPath]   `key:"certificate"`
	Passphrase  document.Value[SecretRef]   `key:"passphrase"`
	HostKey     document.Value[hostkey.Key] `key:"host_key"`
}

func (l Login) over(inherited Login) Login {
	// A certificate and a passphrase belong to the key beside them, so they are not inherited by a different key.
	if l.Key.IsSet() && inherited.Key.IsSet() {
		inherited.Certificate = document.Value[LocalPath]{}
		inherited.Passphrase = document.Value[SecretRef]{}
	}
	return Login{
		User:        l.User.Over(inherited.User),
		Port:        l.Port.Over(inherited.Port),
		Key:         l.Key.Over(inherited.Key),
		Certificate: l.Certificate.Over(inherited.Certificate),
		Passphrase:  l.Passphrase.Over(inherited.Passphrase),
		HostKey:     l.HostKey.Over(inherited.HostKey),
	}
}

// Bastion is a jump host. An empty one, written "bastion: {}", turns off an inherited bastion.
type Bastion struct {
	Address document.Value[Address] `key:"address"`
	Server  document.Value[string]  `key:"server"`
	Login
}

// Desired converts the login to its form in the desired state. The key is filled in later, by package bundle.
func (l Login) Desired() desired.Login {
	login := desired.Login{User: string(l.User.V), Port: int(l.Port.V)}
	if l.HostKey.V != "" {
		login.Trust = hostkey.Trust{Source: "in the spec's host_key", Keys: []hostkey.Key{l.HostKey.V}}
	}
	return login
}

// Desired converts the bastion to its form in the desired state. It returns nil if there is none.
func (b Bastion) Desired() *desired.Bastion {
	switch {
	case b.Address.Valid:
		return &desired.Bastion{Address: string(b.Address.V), Login: b.Login.Desired()}
	case b.Server.Valid:
		return &desired.Bastion{Server: b.Server.V}
	}
	return nil
}
