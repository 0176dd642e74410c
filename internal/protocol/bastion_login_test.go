package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/plan"
)

func TestABastionThatLetNobodyInIsNotKept(t *testing.T) {
	through := func(bastion *plan.Bastion) plan.Host {
		return plan.Host{Address: "192.0.2.2", SSH: plan.SSH{Bastion: bastion}}
	}
	good := &plan.Bastion{Server: "edge", Login: plan.Login{User: "jump", Port: 22}}
	for name, bad := range map[string]*plan.Bastion{
		"another user":   {Server: "edge", Login: plan.Login{User: "stranger", Port: 22}},
		"another server": {Server: "other", Login: good.Login},
		"none":           nil,
	} {
		var s ServerState
		s.Adopt(through(good), LoginKeys{Bastion: LoginKey{Private: "good"}})
		s.Dir, s.Bastion = "/var/lib/slipway", BastionPin{Address: "192.0.2.1", Port: 22}
		worked := s.Target()

		s.KeepLogin()
		s.Adopt(through(bad), LoginKeys{Bastion: LoginKey{Private: "bad"}})
		if name == "another server" {
			s.Bastion.Address = "192.0.2.3"
		}
		s.RestoreLogin()
		assert.Equal(t, worked, s.Target(), name)
	}
}
