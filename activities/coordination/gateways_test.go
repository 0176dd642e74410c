package coordination

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func TestAServerWaitsUntilThisRunHasReachedItsGateway(t *testing.T) {
	tests := map[string]struct {
		change   func(*protocol.ServerState)
		wantKind failure.Kind
	}{
		"it has been reached": {
			change: func(s *protocol.ServerState) { s.Job.TasksStarted = true },
		},
		"it is still being created": {
			change:   func(*protocol.ServerState) {},
			wantKind: failure.NotReady,
		},
		"only an earlier run has reached it": {
			change: func(s *protocol.ServerState) {
				s.Job.TasksStarted = true
				s.Job.Run.Nonce = "earlier"
			},
			wantKind: failure.NotReady,
		},
		"its job has ended before any login": {
			change: func(s *protocol.ServerState) {
				s.Job.Done = true
				s.HostKey = ""
			},
			wantKind: failure.Permanent,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			// The clock is a fake one, so the minute of polling takes no time.
			synctest.Test(t, func(t *testing.T) {
				a, temporal := newActivities()
				gateway := protocol.ServerState{Name: "bastion", Job: &protocol.Job{}}
				gateway.Job.Run.Nonce = "active"
				gateway.HostKey = hostKey
				test.change(&gateway)
				temporal.addServer(gateway)

				query := protocol.GatewayQuery{Cluster: "shop", Server: "bastion", Nonce: "active"}
				pin, err := a.awaitGateway(t.Context(), query)

				assert.Equal(t, test.wantKind, failure.KindOf(err))
				assert.Equal(t, test.wantKind == "", pin.Key == hostKey)
			})
		})
	}
}
