package dns

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/testsuite/knot"
)

func TestEveryUpdatePassesTheFence(t *testing.T) {
	server := knot.Start(t)
	zone := desired.DNSZone{Name: knot.Zone, Provider: desired.ProviderRFC2136, Server: server.Address, KeyName: knot.Key, Algorithm: "hmac-sha256"}
	order := publish.RecordRequest{
		Request: publish.Request{Owner: ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}},
		Record:  desired.DNSRecord{Zone: zone, Name: "web"},
		Goal:    publish.RecordGoal{TTL: 60, Types: []string{"A", "AAAA"}, Candidates: []publish.Candidate{{Value: "192.0.2.1"}, {Value: "2001:db8::1"}}},
	}
	lost, checks := errors.New("the work was taken over"), 0
	ctx := fence.WithCheck(t.Context(), func(context.Context) error {
		checks++
		if checks > 1 {
			return lost
		}
		return nil
	})
	name := &rfc2136{order: order, secret: server.Secret}
	sets, _, err := name.read(ctx)
	require.NoError(t, err)
	assert.Zero(t, checks, "reading needs no check")

	require.ErrorIs(t, reconcile(ctx, name, order, sets, &publish.Outcome{}), lost)
	assert.Equal(t, []string{"192.0.2.1"}, server.Resolve("web"))
}
