package protocol

import (
	"fmt"
	"reflect"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

// LoginKeys are the credentials with which Slipway logs in to a host and to its bastions.
type LoginKeys struct {
	Host    sshtarget.LoginKey `json:"host,omitzero"`
	Bastion sshtarget.LoginKey `json:"bastion,omitzero"`
	// OuterBastions is for the bastions in front of the host's own, beginning with the nearest to it.
	OuterBastions []sshtarget.LoginKey `json:"outer_bastions,omitempty"`
	SudoPassword  seal.Sealed          `json:"sudo_password,omitempty"`
}

// ServerLoginID returns a server's key in Credentials.SSHConfigs.
func ServerLoginID(name string) string { return "server " + name }

// BastionLoginID returns a bastion's key in Credentials.SSHConfigs.
func BastionLoginID(bastion *desired.Bastion) string {
	if bastion.Server != "" {
		return ServerLoginID(bastion.Server)
	}
	id := fmt.Sprintf("bastion %q %d %q %q %q",
		bastion.Address, bastion.Port, bastion.User, bastion.Key, bastion.ProxyAlias)
	if bastion.Via != nil {
		id += " via " + BastionLoginID(bastion.Via)
	}
	return id
}

// KeysFor picks a host's login keys from the credentials.
func (c Credentials) KeysFor(host desired.Host) LoginKeys {
	keys := LoginKeys{
		Host:         c.loginKey(host.SSH.Login, ServerLoginID(host.Name)),
		SudoPassword: c.Secrets[host.SSH.SudoPassword],
	}
	bastion := host.SSH.Bastion
	if bastion == nil {
		return keys
	}

	keys.Bastion = c.loginKey(bastion.Login, BastionLoginID(bastion))
	for outer := bastion.Via; outer != nil; outer = outer.Via {
		keys.OuterBastions = append(keys.OuterBastions, c.loginKey(outer.Login, BastionLoginID(outer)))
	}
	return keys
}

func (c Credentials) loginKey(login desired.Login, id string) sshtarget.LoginKey {
	key := c.Keys[login.Key]
	key.Config = c.SSHConfigs[id]
	return key
}

// MayDifferFrom compares what can change while the desired state stays the same. That is everything but the keys
// themselves, whose fingerprints are in it. Two sealings of one password or command count as different.
func (k LoginKeys) MayDifferFrom(other LoginKeys) bool {
	return k.SudoPassword != other.SudoPassword || !reflect.DeepEqual(k.configs(), other.configs())
}

func (k LoginKeys) configs() []sshtarget.Config {
	configs := []sshtarget.Config{k.Host.Config, k.Bastion.Config}
	for _, key := range k.OuterBastions {
		configs = append(configs, key.Config)
	}
	return configs
}
