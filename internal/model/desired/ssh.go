package desired

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
)

// Login is how to log in to a host or a bastion.
type Login struct {
	User string `json:"user"`
	Port int    `json:"port"`
	// Key names the login key among the credentials. Empty means the worker's agent.
	Key string `json:"key,omitempty"`
	// Trust is what the spec or known_hosts says of the host's key.
	Trust hostkey.Trust `json:"trust,omitzero"`
}

// SSH is how to work on a host.
type SSH struct {
	Login
	Sudo bool `json:"sudo,omitempty"`
	// PrivateIP is true to connect to the private address.
	PrivateIP      bool          `json:"private_ip,omitempty"`
	WorkDir        string        `json:"work_dir,omitempty"`
	ConnectTimeout text.Duration `json:"connect_timeout"`
	Bastion        *Bastion      `json:"bastion,omitempty"`
	// AuthorizedKeys names one of the plan's KeySets.
	AuthorizedKeys digest.Digest `json:"authorized_keys,omitempty"`
}

// Bastion is a host to connect through.
type Bastion struct {
	Address string `json:"address"`
	// Server names one of the cluster's servers, whose state then has the address and the host key.
	Server string `json:"server,omitempty"`
	Login
}

// WorkDirOrDefault returns the work_dir, or its default.
func (s SSH) WorkDirOrDefault() string {
	switch {
	case s.WorkDir != "":
		return s.WorkDir
	case s.User == "root" || s.Sudo:
		return "/var/lib/slipway"
	}
	return "~/.slipway"
}
