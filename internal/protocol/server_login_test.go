package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

func TestTheWorkingBastionIsRestoredAfterAnotherFailed(t *testing.T) {
	behind := func(bastion *desired.Bastion) desired.Host {
		return desired.Host{Address: "192.0.2.2", SSH: desired.SSH{Bastion: bastion}}
	}
	working := &desired.Bastion{Server: "edge", Login: desired.Login{User: "jump", Port: 22}}

	tests := map[string]struct {
		bastion *desired.Bastion
		// address is the one that the failed run pinned for the bastion.
		address string
	}{
		"another user":   {&desired.Bastion{Server: "edge", Login: desired.Login{User: "guest", Port: 22}}, "192.0.2.1"},
		"another server": {&desired.Bastion{Server: "other", Login: working.Login}, "192.0.2.3"},
		"no bastion":     {nil, "192.0.2.1"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var state ServerState
			state.SetHost(behind(working), LoginKeys{Bastion: sshtarget.LoginKey{Private: "good"}})
			state.Dir = "/var/lib/slipway"
			state.Bastion = BastionPin{Address: "192.0.2.1", Port: 22}
			want := state.Target()

			state.SaveWorkingLogin()
			state.SetHost(behind(test.bastion), LoginKeys{Bastion: sshtarget.LoginKey{Private: "bad"}})
			state.Bastion.Address = test.address
			state.RestoreWorkingLogin()

			assert.Equal(t, want, state.Target())
		})
	}
}
