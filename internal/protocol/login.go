package protocol

import "github.com/slipway/slipway/internal/plan"

// ProvenLogin is a login that has worked on a machine.
type ProvenLogin struct {
	Login plan.Login `json:"login"`
	Keys  LoginKeys  `json:"keys,omitzero"`
	Sudo  bool       `json:"sudo,omitempty"`
}

// KeepLogin sets the present login aside, before a run brings one that has yet to prove itself.
func (s *ServerState) KeepLogin() {
	if s.Dir != "" && s.Proven == nil {
		s.Proven = &ProvenLogin{Login: s.Host.SSH.Login, Keys: s.Keys, Sudo: s.Host.SSH.Sudo}
	}
}

// RestoreLogin goes back to the login that was set aside, after a run that never got in. Syncs then still do.
func (s *ServerState) RestoreLogin() {
	if s.Proven != nil {
		s.Host.SSH.Login, s.Keys, s.Host.SSH.Sudo = s.Proven.Login, s.Proven.Keys, s.Proven.Sudo
		s.Proven = nil
	}
}
