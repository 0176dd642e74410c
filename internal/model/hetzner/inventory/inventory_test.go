package inventory

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAShutdownIsPendingUntilTheNextStart(t *testing.T) {
	now := time.Unix(1e9, 0)
	action := func(command string, age time.Duration) Action {
		return Action{Command: command, Started: now.Add(-age)}
	}
	shutdown := action("shutdown_server", time.Minute)
	start := action("start_server", time.Minute)
	failedShutdown := Action{Command: "shutdown_server", Started: now, Failed: true}

	tests := []struct {
		name        string
		newestFirst []Action
		isPending   bool
	}{
		{name: "never requested", newestFirst: []Action{start}},
		{name: "requested", newestFirst: []Action{action("change_protection", 0), shutdown, start}, isPending: true},
		{name: "started since", newestFirst: []Action{start, shutdown}},
		{name: "resized since", newestFirst: []Action{action("change_server_type", 0), shutdown}},
		{name: "failed", newestFirst: []Action{failedShutdown, start}},
		{name: "ignored by the guest", newestFirst: []Action{action("shutdown_server", time.Hour)}},
	}
	for _, tc := range tests {
		assert.Equal(t, tc.isPending, HasPendingShutdown(tc.newestFirst, now), tc.name)
	}
}

func TestPrivateIPPrefersTheGivenNetwork(t *testing.T) {
	server := Server{Networks: []Attachment{
		{Network: 1, IP: netip.MustParseAddr("10.1.0.2")},
		{Network: 2, IP: netip.MustParseAddr("10.2.0.2")},
	}}

	assert.Equal(t, "10.2.0.2", server.PrivateIP(2))
	assert.Equal(t, "10.1.0.2", server.PrivateIP(3))
	assert.Empty(t, new(Server).PrivateIP(2))
}

func TestMoneyKeepsItsPrecisionInJSON(t *testing.T) {
	price := ParseMoney("0.0143000000").Times(3)

	encoded, err := json.Marshal(price)
	require.NoError(t, err)
	var decoded Money
	require.NoError(t, json.Unmarshal(encoded, &decoded))

	assert.Equal(t, "0.0429", string(encoded))
	assert.Equal(t, price, decoded)
	assert.Equal(t, "0.04", price.String())
	assert.Zero(t, ParseMoney("unknown"))
}
