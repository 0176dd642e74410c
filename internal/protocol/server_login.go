package protocol

import "github.com/slipway/slipway/internal/model/desired"

// WorkingLogin is an SSH login that has worked on a server.
type WorkingLogin struct {
	Login desired.Login `json:"login"`
	Keys  LoginKeys     `json:"keys,omitzero"`
	Sudo  bool          `json:"sudo,omitempty"`
	// Bastion, BastionPin and PrivateIP are the route that the login took.
	Bastion    *desired.Bastion `json:"bastion,omitempty"`
	BastionPin BastionPin       `json:"bastion_pin,omitzero"`
	PrivateIP  bool             `json:"private_ip,omitempty"`
}

// SaveWorkingLogin remembers the current login, before a run replaces it with one that has not been tried.
func (s *ServerState) SaveWorkingLogin() {
	hasLoggedIn := s.Dir != ""
	if !hasLoggedIn || s.LastWorkingLogin != nil {
		return
	}

	s.LastWorkingLogin = &WorkingLogin{
		Login:      s.Host.SSH.Login,
		Keys:       s.Keys,
		Sudo:       s.Host.SSH.Sudo,
		Bastion:    s.Host.SSH.Bastion,
		BastionPin: s.Bastion,
		PrivateIP:  s.Host.SSH.PrivateIP,
	}
}

// RestoreWorkingLogin goes back to the saved login after a run that never logged in, so that syncs still can.
func (s *ServerState) RestoreWorkingLogin() {
	saved := s.LastWorkingLogin
	if saved == nil {
		return
	}

	// If the bastion is the same server, the run may have replaced its machine, and the new pin must stay.
	tried := s.Host.SSH.Bastion
	isOtherBastion := tried != nil && saved.Bastion != nil && tried.Server != saved.Bastion.Server
	if isOtherBastion {
		s.Bastion = saved.BastionPin
	}

	s.Host.SSH.Login = saved.Login
	s.Host.SSH.Sudo = saved.Sudo
	s.Host.SSH.Bastion = saved.Bastion
	s.Host.SSH.PrivateIP = saved.PrivateIP
	s.Keys = saved.Keys
	s.LastWorkingLogin = nil
}
