// Package sshtarget says where to log in over SSH, and with which key. Its JSON is a stored format.
//
// Package protocol has aliases for these types. They are defined here so that package sshconn need not import it.
package sshtarget

import (
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
)

// Target is the way to a host, and Slipway's folder on that host.
type Target struct {
	Hop
	Sudo bool `json:"sudo,omitempty"`
	// SudoPassword is given to sudo if it asks for one.
	SudoPassword seal.Sealed `json:"sudo_password,omitempty"`
	Dir          string      `json:"dir,omitempty"`
	// Local makes the worker itself the target. Dir is then relative to the worker's folder for local tasks.
	Local bool `json:"local,omitempty"`
}

// Hop is one SSH login: to a host, or to a bastion in front of it.
type Hop struct {
	Address string        `json:"address,omitempty"`
	Port    int           `json:"port,omitempty"`
	User    string        `json:"user,omitempty"`
	Key     LoginKey      `json:"key,omitzero"`
	Trust   hostkey.Trust `json:"trust,omitzero"`
	// Via is the bastion through which the host is reached. It is nil if there is none.
	Via *Hop `json:"via,omitempty"`
}

// Bastions returns every hop in front of this one, beginning with the nearest to it.
func (h Hop) Bastions() []Hop {
	var bastions []Hop
	for via := h.Via; via != nil; via = via.Via {
		bastions = append(bastions, *via)
	}
	return bastions
}

// WithBastions returns this hop, followed by its Bastions.
func (h Hop) WithBastions() []Hop { return append([]Hop{h}, h.Bastions()...) }

// IsDirect reports whether the worker itself opens the TCP connection to the host.
func (h Hop) IsDirect() bool { return h.Via == nil && h.Key.Config.ProxyCommand == "" }

// LoginKey is an SSH key. If only Public is set, the private key is in an SSH agent.
// If neither half is set, the keys are those that ssh would offer with Config.
type LoginKey struct {
	Public      hostkey.Key `json:"public,omitempty"`
	Private     seal.Sealed `json:"private,omitempty"`
	Certificate hostkey.Key `json:"certificate,omitempty"`
	// OrAgent offers the agent's keys after this one. It has no effect on the copy of an IdentityFile.
	OrAgent bool   `json:"or_agent,omitempty"`
	Config  Config `json:"config,omitzero"`
}

// IsNamed reports whether the key is one that the spec names.
func (k LoginKey) IsNamed() bool {
	return (k.Public != "" || k.Private != "") && k.Config.CopiedFile == ""
}
