package dns

import (
	"context"
	"testing"

	wire "github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
	"github.com/slipway/slipway/testsuite/knot"
)

func startKnotZone(t *testing.T, _ *activitytest.Env) standIn { return knotStandIn(knot.Start(t)) }

func knotStandIn(server *knot.Server) standIn {
	return standIn{
		zone: desired.DNSZone{
			Name:      knot.Zone,
			Provider:  desired.ProviderRFC2136,
			Secret:    "tsig",
			Server:    server.Address,
			KeyName:   knot.Key,
			Algorithm: "hmac-sha256",
		},
		secret:    server.Secret,
		resolve:   server.Resolve,
		add:       func(name, recordType, value string) { server.Add(name, 300, recordType+" "+value) },
		interrupt: server.Stop,
	}
}

func newKnotFixture(t *testing.T, records ...string) (*fixture, *knot.Server) {
	t.Parallel()
	server := knot.Start(t, records...)
	return newFixture(t, func(*testing.T, *activitytest.Env) standIn { return knotStandIn(server) }), server
}

func TestAMarkerLivesAsLongAsItsRecord(t *testing.T) {
	f, server := newKnotFixture(t)

	f.reconcile(f.request("web", "192.0.2.1"))
	markers := server.Records("_slipway.web", wire.TypeTXT)
	require.Len(t, markers, 1)
	assert.Equal(t, "slipway/uid=uid slipway/cluster=shop slipway/epoch=1 slipway/type=A", wire.Field(markers[0], 1))

	f.reconcile(f.deletion("web"))
	assert.Empty(t, server.Records("_slipway.web", wire.TypeTXT))
}

func TestAWildcardIsNotInTheWay(t *testing.T) {
	f, _ := newKnotFixture(t, "* A 192.0.2.9")
	f.reconcile(f.request("web", "192.0.2.1"))

	assert.Equal(t, []string{"192.0.2.1"}, f.resolve("web"))
}

func TestARecordThatAppearsAfterTheReadIsNotOverwritten(t *testing.T) {
	f, _ := newKnotFixture(t)
	// The fence is checked between the read and the write.
	interfere := func(ctx context.Context) error {
		f.add("web", "A", "192.0.2.9")
		return ctx.Err()
	}
	reconcile := func(ctx context.Context, request publish.RecordRequest) (publish.Outcome, error) {
		return f.reconciler().Reconcile(fence.WithCheck(ctx, interfere), request)
	}
	_, err := activitytest.Run(t, reconcile, f.request("web", "192.0.2.1"))

	assert.Equal(t, failure.NotReady, failure.KindOf(err))
	assert.Equal(t, []string{"192.0.2.9"}, f.resolve("web"))
}

func TestClassifyingAnAnswer(t *testing.T) {
	tests := map[string]struct {
		code       int
		tsigError  uint16
		unverified bool
		want       string
		wantKind   failure.Kind
	}{
		"a wrong clock":       {code: wire.RcodeNotAuth, tsigError: wire.RcodeBadTime, want: "over 5 minutes apart"},
		"a wrong secret":      {code: wire.RcodeNotAuth, tsigError: wire.RcodeBadSig, want: "refuses key k (BADSIG)"},
		"a secondary":         {code: wire.RcodeRefused, unverified: true, want: "check that it is the primary"},
		"a failing server":    {code: wire.RcodeServerFailure, want: "SERVFAIL", wantKind: failure.Unreachable},
		"an unsigned success": {code: wire.RcodeSuccess, unverified: true, want: "is not signed with key k"},
		"a lost race":         {code: wire.RcodeYXRrset, want: "at the same moment", wantKind: failure.NotReady},
		"an unexpected code":  {code: wire.RcodeNameError, want: "answers NXDOMAIN"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			answer := &wire.Msg{MsgHdr: wire.MsgHdr{Rcode: test.code}}
			answer.SetTsig("k.", wire.HmacSHA256, tsigFudge, 0).IsTsig().Error = test.tsigError
			server := nameServer{zone: desired.DNSZone{KeyName: "k"}}
			err := server.classify(answer, !test.unverified, []int{wire.RcodeSuccess})

			require.ErrorContains(t, err, test.want)
			assert.Equal(t, test.wantKind, failure.KindOf(err))
		})
	}
}
