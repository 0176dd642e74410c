package protocol

import "github.com/slipway/slipway/internal/model/desired"

// WorkingLogin is a login that has worked on a machine.
type WorkingLogin struct {
	Login desired.Login `json:"login"`
	Keys  LoginKeys     `json:"keys,omitzero"`
	Sudo  bool          `json:"sudo,omitempty"`
	// Bastion, its pin and PrivateIP are the way that the login took.
	Bastion    *desired.Bastion `json:"bastion,omitempty"`
	BastionPin BastionPin       `json:"bastion_pin,omitzero"`
	PrivateIP  bool             `json:"private_ip,omitempty"`
}

// SaveWorkingLogin sets the present login aside, before a run brings one that has yet to prove itself.
func (s *ServerState) SaveWorkingLogin() {
	if s.Dir != "" && s.LastWorkingLogin == nil {
		s.LastWorkingLogin = &WorkingLogin{
			Login: s.Host.SSH.Login, Keys: s.Keys, Sudo: s.Host.SSH.Sudo,
			Bastion: s.Host.SSH.Bastion, BastionPin: s.Bastion, PrivateIP: s.Host.SSH.PrivateIP,
		}
	}
}

// RestoreWorkingLogin goes back to the login that was set aside, after a run that never got in. Syncs then still do.
func (s *ServerState) RestoreWorkingLogin() {
	proven := s.LastWorkingLogin
	if proven == nil {
		return
	}
	// The run may have replaced the same bastion's machine, whose new pin must then stay.
	tried := s.Host.SSH.Bastion
	if tried != nil && proven.Bastion != nil && tried.Server != proven.Bastion.Server {
		s.Bastion = proven.BastionPin
	}
	s.Host.SSH.Login, s.Keys, s.Host.SSH.Sudo = proven.Login, proven.Keys, proven.Sudo
	s.Host.SSH.Bastion, s.Host.SSH.PrivateIP = proven.Bastion, proven.PrivateIP
	s.LastWorkingLogin = nil
}
