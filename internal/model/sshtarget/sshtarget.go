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
	Via  *Hop   `json:"via,omitempty"`
	Sudo bool   `json:"sudo,omitempty"`
	Dir  string `json:"dir,omitempty"`
	// Local makes the worker itself the target. Dir is then relative to the worker's folder for local tasks.
	Local bool `json:"local,omitempty"`
}

// Hop is one SSH login: to a host, or to the bastion in front of it.
type Hop struct {
	Address string        `json:"address,omitempty"`
	Port    int           `json:"port,omitempty"`
	User    string        `json:"user,omitempty"`
	Key     LoginKey      `json:"key,omitzero"`
	Trust   hostkey.Trust `json:"trust,omitzero"`
}

// LoginKey is an SSH key. If only Public is set, the private key is in the worker's SSH agent.
// If neither half is set, any key in that agent will do.
type LoginKey struct {
	Public      hostkey.Key `json:"public,omitempty"`
	Private     seal.Sealed `json:"private,omitempty"`
	Certificate hostkey.Key `json:"certificate,omitempty"`
	// OrAgent offers the agent's keys after this one, as OpenSSH does after an IdentityFile.
	OrAgent bool `json:"or_agent,omitempty"`
}
