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
	"github.com/slipway/slipway/testsuite/nameserver"
)

func nameServerStarter(program nameserver.Program) func(*testing.T, *activitytest.Env) standIn {
	return func(t *testing.T, _ *activitytest.Env) standIn {
		return nameServerStandIn(nameserver.Start(t, program))
	}
}

func nameServerStandIn(server *nameserver.Server) standIn {
	return standIn{
		zone: desired.DNSZone{
			Name:      nameserver.Zone,
			Provider:  desired.ProviderRFC2136,
			Secret:    "tsig",
			Server:    server.Address,
			KeyName:   nameserver.Key,
			Algorithm: "hmac-sha256",
		},
		secret:    server.Secret,
		resolve:   server.Resolve,
		add:       func(name, recordType, value string) { server.Add(name, 300, recordType+" "+value) },
		holds:     server.Holds,
		interrupt: server.Stop,
	}
}

// forEachNameServer runs a test on a zone that also has the given lines.
func forEachNameServer(t *testing.T, records []string, test func(*testing.T, *fixture, *nameserver.Server)) {
	t.Parallel()
	for _, program := range []nameserver.Program{nameserver.Knot, nameserver.BIND} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			server := nameserver.Start(t, program, records...)
			f := newFixture(t, func(*testing.T, *activitytest.Env) standIn { return nameServerStandIn(server) })
			test(t, f, server)
		})
	}
}

func TestAMarkerLivesAsLongAsItsRecord(t *testing.T) {
	forEachNameServer(t, nil, func(t *testing.T, f *fixture, server *nameserver.Server) {
		f.reconcile(f.request("web", "192.0.2.1"))
		markers := server.Records("_slipway.web", wire.TypeTXT)
		require.Len(t, markers, 1)
		assert.Equal(t, "slipway/uid=uid slipway/cluster=shop slipway/epoch=1 slipway/type=A", wire.Field(markers[0], 1))

		f.reconcile(f.deletion("web"))
		assert.Empty(t, server.Records("_slipway.web", wire.TypeTXT))
	})
}

func TestAWildcardIsNotInTheWay(t *testing.T) {
	forEachNameServer(t, []string{"* A 192.0.2.9"}, func(t *testing.T, f *fixture, _ *nameserver.Server) {
		f.reconcile(f.request("web", "192.0.2.1"))

		assert.Equal(t, []string{"192.0.2.1"}, f.resolve("web"))
	})
}

func TestARecordThatAppearsAfterTheReadIsNotOverwritten(t *testing.T) {
	forEachNameServer(t, nil, func(t *testing.T, f *fixture, _ *nameserver.Server) {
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
	})
}

func TestANameThatTheServerAnswersFromElsewhereIsRefused(t *testing.T) {
	records := []string{
		"old DNAME new.example.", "eu NS ns.eu", "ns.eu A 192.0.2.53",
		"_slipway.cut NS ns.other.example.", "_slipway.alias CNAME other.example.",
	}
	forEachNameServer(t, records, func(t *testing.T, f *fixture, server *nameserver.Server) {
		server.AddZone("eu."+nameserver.Zone, "* CNAME other.example.")
		server.AddZone("undelegated." + nameserver.Zone)
		serial := server.Serial()

		for name, reason := range map[string]string{
			"shop.old":         "old.internal.example has a DNAME record",
			"old":              "old.internal.example has a DNAME record",
			"shop.eu":          "eu.internal.example is a zone of its own",
			"undelegated":      "undelegated.internal.example is a zone of its own",
			"shop.undelegated": "undelegated.internal.example is a zone of its own",
			"cut":              "_slipway.cut.internal.example is delegated",
			"alias":            "_slipway.alias.internal.example, where Slipway marks it as its own, is a CNAME",
		} {
			f.assertNotServed(name, reason)
			assert.Empty(t, f.reconcile(f.deletion(name)).Changes, name)
		}

		for _, zone := range []string{"other.example", "example", "sub.internal.example", "old.internal.example"} {
			f.zone.Name = zone
			f.assertNotServed("shop", "is not authoritative for that zone")
		}
		assert.Equal(t, serial, server.Serial())
	})
}

func TestAliasesThatDoNotHideANameAreNotInTheWay(t *testing.T) {
	records := []string{"old DNAME new.example.", "eu NS ns.other.example.", "* CNAME a.old", "apps CNAME a.eu"}
	forEachNameServer(t, records, func(t *testing.T, f *fixture, _ *nameserver.Server) {
		for _, name := range []string{"web", "web.apps"} {
			f.reconcile(f.request(name, "192.0.2.1"))
			assert.Equal(t, []string{"192.0.2.1"}, f.resolve(name), name)
		}
	})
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
		"updates are off":     {code: wire.RcodeRefused, want: "dnsupdate and allow-dnsupdate-from"},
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
