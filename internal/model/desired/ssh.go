package desired

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
)

// Login says how to log in to a host or a bastion.
type Login struct {
	User string `json:"user"`
	Port int    `json:"port"`
	// Key names the login key in the run's credentials. If it is empty, the worker finds one as ssh would.
	Key string `json:"key,omitempty"`
	// Trust is what the spec or known_hosts says about the host key.
	Trust hostkey.Trust `json:"trust,omitzero"`
}

// SSH holds the settings for connecting to a host and running scripts on it.
type SSH struct {
	Login
	Sudo bool `json:"sudo,omitempty"`
	// SudoPassword names a secret in the run's credentials.
	SudoPassword string `json:"sudo_password,omitempty"`
	// PrivateIP is true to connect to the private address.
	PrivateIP      bool          `json:"private_ip,omitempty"`
	WorkDir        string        `json:"work_dir,omitempty"`
	ConnectTimeout text.Duration `json:"connect_timeout"`
	Bastion        *Bastion      `json:"bastion,omitempty"`
	// AuthorizedKeys is a key of Cluster.KeySets.
	AuthorizedKeys digest.Digest `json:"authorized_keys,omitempty"`
}

// Bastion is a jump host.
type Bastion struct {
	Address string `json:"address"`
	// Server is set if the bastion is one of the cluster's servers, whose state has the address and host key.
	Server string `json:"server,omitempty"`
	Login
	// Via is the bastion in front of this one.
	Via *Bastion `json:"via,omitempty"`
	// ProxyAlias is the name under which the SSH configuration has a ProxyCommand for the bastion, if it has one.
	ProxyAlias string `json:"proxy_alias,omitempty"`
}

// WorkDirOrDefault returns the folder on the host in which tasks run. The default depends on whether they run as root.
func (s SSH) WorkDirOrDefault() string {
	switch {
	case s.WorkDir != "":
		return s.WorkDir
	case s.User == "root" || s.Sudo:
		return "/var/lib/slipway"
	}
	return "~/.slipway"
}
