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
	// Key names the login key in the run's credentials. If it is empty, the worker's SSH agent is used.
	Key string `json:"key,omitempty"`
	// Trust is what the spec or known_hosts says about the host key.
	Trust hostkey.Trust `json:"trust,omitzero"`
}

// SSH holds the settings for connecting to a host and running scripts on it.
type SSH struct {
	Login
	Sudo bool `json:"sudo,omitempty"`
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
