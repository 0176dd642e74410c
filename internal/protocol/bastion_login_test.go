package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestABastionThatLetNobodyInIsNotKept(t *testing.T) {
	through := func(bastion *desired.Bastion) desired.Host {
		return desired.Host{Address: "192.0.2.2", SSH: desired.SSH{Bastion: bastion}}
	}
	good := &desired.Bastion{Server: "edge", Login: desired.Login{User: "jump", Port: 22}}
	for name, bad := range map[string]*desired.Bastion{
		"another user":   {Server: "edge", Login: desired.Login{User: "stranger", Port: 22}},
		"another server": {Server: "other", Login: good.Login},
		"none":           nil,
	} {
		var s ServerState
		s.SetHost(through(good), LoginKeys{Bastion: LoginKey{Private: "good"}})
		s.Dir, s.Bastion = "/var/lib/slipway", BastionPin{Address: "192.0.2.1", Port: 22}
		worked := s.Target()

		s.SaveWorkingLogin()
		s.SetHost(through(bad), LoginKeys{Bastion: LoginKey{Private: "bad"}})
		if name == "another server" {
			s.Bastion.Address = "192.0.2.3"
		}
		s.RestoreWorkingLogin()
		assert.Equal(t, worked, s.Target(), name)
	}
}
