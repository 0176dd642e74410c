package protocol

import (
	"path"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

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
	hop := newHop(s.SSHAddress(), s.Host.SSH.Login, s.Keys.Host, s.HostKey)
	hop.Via = s.bastionHop(s.Host.SSH.Bastion, 0)
	return sshtarget.Target{Hop: hop, Sudo: s.Host.SSH.Sudo, SudoPassword: s.Keys.SudoPassword, Dir: s.Dir}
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

// bastionHop returns the login to a bastion, or nil. depth counts the bastions between this one and the server.
func (s *ServerState) bastionHop(bastion *desired.Bastion, depth int) *sshtarget.Hop {
	if bastion == nil {
		return nil
	}
	key := elementOrZero(append([]sshtarget.LoginKey{s.Keys.Bastion}, s.Keys.OuterBastions...), depth)
	pin := elementOrZero(append([]BastionPin{s.Bastion}, s.OuterBastions...), depth)

	// The spec has no address for a bastion that is one of the cluster's own servers.
	address := bastion.Address
	if bastion.Server != "" {
		address = pin.Address
	}

	// A pin holds only for the address and port at which it was taken.
	var pinned hostkey.Key
	if pin.Address == address && pin.Port == bastion.Port {
		pinned = pin.Key
	}
	hop := newHop(address, bastion.Login, key, pinned)
	hop.Via = s.bastionHop(bastion.Via, depth+1)
	return &hop
}

func elementOrZero[T any](list []T, index int) (element T) {
	if index < len(list) {
		return list[index]
	}
	return element
}

// PinBastions records the keys that the bastions in front of a host have presented.
func (s *HostStatus) PinBastions(host sshtarget.Hop, result ConnectResult) {
	keys := append([]hostkey.Key{result.BastionKey}, result.OuterBastionKeys...)
	var pins []BastionPin
	for i, bastion := range host.Bastions() {
		pins = append(pins, BastionPin{Address: bastion.Address, Port: bastion.Port, Key: elementOrZero(keys, i)})
	}
	if len(pins) > 0 {
		s.Bastion = pins[0]
		s.OuterBastions = pins[1:]
	}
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
