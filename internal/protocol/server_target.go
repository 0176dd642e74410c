package protocol

import (
	"path"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// LoginKeys are the SSH keys with which Slipway logs in to a host and to its bastion.
type LoginKeys struct {
	Host    sshtarget.LoginKey `json:"host,omitzero"`
	Bastion sshtarget.LoginKey `json:"bastion,omitzero"`
}

// KeysFor picks a host's login keys from the credentials.
func (c Credentials) KeysFor(host desired.Host) LoginKeys {
	keys := LoginKeys{Host: c.Keys[host.SSH.Key]}
	if host.SSH.Bastion != nil {
		keys.Bastion = c.Keys[host.SSH.Bastion.Key]
	}
	return keys
}

// BastionPin is the host key that the bastion at an address had on first contact.
type BastionPin struct {
	Address string      `json:"address"`
	Port    int         `json:"port"`
	Key     hostkey.Key `json:"key"`
}

// WantedDir returns the folder in which the spec puts Slipway's files on the host. It differs from Dir after a rename
// or a change of work_dir, until the next connection has moved the files.
func (s *ServerState) WantedDir() string {
	return path.Join(s.Host.SSH.WorkDirOrDefault(), s.Cluster, s.Name)
}

// SSHAddress returns the address that SSH connects to. It is empty if the server has none of the configured kind.
func (s *ServerState) SSHAddress() string {
	if s.Host.SSH.PrivateIP {
		return s.PrivateIP
	}
	return s.PublicIP
}

// AsBastion returns what another server needs in order to connect through this one.
func (s *ServerState) AsBastion() BastionPin {
	return BastionPin{
		Address: s.SSHAddress(),
		Port:    s.Host.SSH.Port,
		Key:     s.HostKey,
	}
}

// Target returns what an activity needs in order to reach the host.
func (s *ServerState) Target() sshtarget.Target {
	return sshtarget.Target{
		Hop:  newHop(s.SSHAddress(), s.Host.SSH.Login, s.Keys.Host, s.HostKey),
		Via:  s.bastionHop(),
		Sudo: s.Host.SSH.Sudo,
		Dir:  s.Dir,
	}
}

// RequiredIP returns the private address that must be on one of the server's interfaces, or "" if there is none. That
// of an existing host is only the spec's word, and may be translated on the way.
func (s *ServerState) RequiredIP() string {
	if s.Host.Hetzner == nil {
		return ""
	}
	return s.PrivateIP
}

// AttemptTarget returns where a task's attempt runs: on the host or, for a local task, in a folder on the worker.
func (s *ServerState) AttemptTarget(local bool) sshtarget.Target {
	if local {
		return sshtarget.Target{Local: true, Dir: path.Join(s.Cluster, s.Name)}
	}
	return s.Target()
}

// bastionHop returns the login to the server's bastion, or nil if it has none.
func (s *ServerState) bastionHop() *sshtarget.Hop {
	bastion := s.Host.SSH.Bastion
	if bastion == nil {
		return nil
	}

	// The spec has no address for a bastion that is one of the cluster's own servers.
	address := bastion.Address
	if bastion.Server != "" {
		address = s.Bastion.Address
	}

	// A pin holds only for the address and port at which it was taken.
	var pinned hostkey.Key
	if s.Bastion.Address == address && s.Bastion.Port == bastion.Port {
		pinned = s.Bastion.Key
	}
	return new(newHop(address, bastion.Login, s.Keys.Bastion, pinned))
}

func newHop(address string, login desired.Login, key sshtarget.LoginKey, pinned hostkey.Key) sshtarget.Hop {
	return sshtarget.Hop{
		Address: address,
		Port:    login.Port,
		User:    login.User,
		Key:     key,
		Trust:   login.Trust.OrPinned(pinned),
	}
}
