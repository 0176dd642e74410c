package hetznerapi

import (
	"io"
	"net/http"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/protocol/failure"
)

func running(command string) *hcloud.Action {
	return &hcloud.Action{ID: 7, Command: command, Status: hcloud.ActionStatusRunning}
}

func failed(command, code, message string) *hcloud.Action {
	return &hcloud.Action{Command: command, Status: hcloud.ActionStatusError, ErrorCode: code, ErrorMessage: message}
}

func TestActionsAreClassifiedTogether(t *testing.T) {
	tests := map[string]struct {
		actions   Actions
		kind      failure.Kind
		message   string
		isWaiting bool
	}{
		"one that runs is not ready": {
			actions:   Actions{{Status: hcloud.ActionStatusSuccess}, running("apply_firewall")},
			kind:      failure.NotReady,
			message:   "apply_firewall is still running",
			isWaiting: true,
		},
		"a failure does not end the wait for the others": {
			actions:   Actions{failed("start_server", "action_failed", "no"), running("apply_firewall")},
			kind:      failure.Permanent,
			message:   "start_server failed: no (action_failed)",
			isWaiting: true,
		},
		"nothing follows a failed create": {
			actions: Actions{failed("create_server", "action_failed", "no"), running("start_server")},
			kind:    failure.Permanent,
			message: "create_server failed",
		},
		"a lock in the message passes": {
			actions: Actions{failed("attach_volume", "unknown_error", "Server is locked")},
			kind:    failure.Transient,
			message: "attach_volume failed",
		},
		"a timeout in the code passes": {
			actions: Actions{failed("add_route", "timeout", "no")},
			kind:    failure.Transient,
			message: "add_route failed",
		},
		"every failure of a firewall or a network is named, and passes": {
			actions: Actions{failed("apply_firewall", "a", "b"), failed("attach_to_network", "c", "d")},
			kind:    failure.Transient,
			message: "apply_firewall failed: b (a), and attach_to_network failed: d (c)",
		},
		"one final failure decides": {
			actions: Actions{failed("apply_firewall", "a", "b"), failed("resize_volume", "c", "d")},
			kind:    failure.Permanent,
			message: "resize_volume failed",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			err := test.actions.Err()

			require.ErrorContains(t, err, test.message)
			assert.Equal(t, test.kind, failure.KindOf(err))
			assert.Equal(t, test.isWaiting, !test.actions.HaveEnded())
		})
	}
}

func TestAnActionThatHetznerHasForgottenIsNotAwaited(t *testing.T) {
	api := open(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"actions": []}`)
	}))

	err := api.AwaitActions(t.Context(), running("start_server"))

	require.ErrorContains(t, err, "start_server failed: Hetzner no longer knows the action")
}
