package dns

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
	"github.com/slipway/slipway/testsuite/nameserver"
)

// standIn is a zone at a provider on loopback.
type standIn struct {
	zone desired.DNSZone
	// secret is stored under the name that zone.Secret gives.
	secret string
	// resolve returns the sorted addresses of a name, and add puts in a record as someone else would.
	resolve func(name string) []string
	add     func(name, recordType, value string)
	// holds reports whether the zone has addresses or a marker at a name, even if it does not serve them.
	holds func(name string) bool
	// interrupt makes the provider unreachable.
	interrupt func()
}

// providers has a row for each back end. The tests in this file run against all of them.
func providers() map[string]func(*testing.T, *activitytest.Env) standIn {
	return map[string]func(*testing.T, *activitytest.Env) standIn{
		"hetzner": startHetznerZone,
		"knot":    nameServerStarter(nameserver.Knot),
		"bind":    nameServerStarter(nameserver.BIND),
	}
}

type fixture struct {
	standIn
	t           *testing.T
	env         *activitytest.Env
	credentials digest.Digest
}

func newFixture(t *testing.T, start func(*testing.T, *activitytest.Env) standIn) *fixture {
	env := activitytest.New(t)
	provider := start(t, env)
	stored := env.StoreCredentials("", map[string]string{provider.zone.Secret: provider.secret})
	return &fixture{standIn: provider, t: t, env: env, credentials: stored}
}

func forEachProvider(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, start := range providers() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, start))
		})
	}
}

// request asks for a name to point at the addresses.
func (f *fixture) request(name string, addresses ...string) publish.RecordRequest {
	request := publish.RecordRequest{
		Request: publish.Request{Owner: activitytest.Owner(), Credentials: f.credentials},
		Record:  desired.DNSRecord{Zone: f.zone, Name: name},
		Goal:    publish.RecordGoal{TTL: 60, Types: []string{"A", "AAAA"}},
	}
	for _, address := range addresses {
		request.Goal.Candidates = append(request.Goal.Candidates, publish.Candidate{Value: address})
	}
	return request
}

func (f *fixture) deletion(name string) publish.RecordRequest {
	request := f.request(name)
	request.Delete = true
	request.Goal = publish.RecordGoal{}
	return request
}

func (f *fixture) reconciler() Reconciler {
	resolver := credentials.Resolver{Blobs: f.env.Blobs, Key: f.env.Key, Hetzner: f.env.HetznerClients}
	return Reconciler{Credentials: resolver}
}

func (f *fixture) try(request publish.RecordRequest) (publish.Outcome, error) {
	return activitytest.Run(f.t, f.reconciler().Reconcile, request)
}

func (f *fixture) reconcile(request publish.RecordRequest) publish.Outcome {
	f.t.Helper()
	outcome, err := f.try(request)
	require.NoError(f.t, err)
	return outcome
}

func describeChanges(outcome publish.Outcome) []string {
	var lines []string
	for _, change := range outcome.Changes {
		lines = append(lines, string(change.Action)+": "+change.Detail)
	}
	return lines
}

func TestTheLifeOfARecord(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		longerTTL := f.request("web", "192.0.2.2")
		longerTTL.Goal.TTL = 120
		recovered := longerTTL
		recovered.Owner.Epoch = 2
		deletion := f.deletion("web")
		deletion.Owner.Epoch = 2

		steps := []struct {
			request       publish.RecordRequest
			wantChanges   []string
			wantAddresses []string
		}{
			{
				f.request("web", "192.0.2.1", "2001:db8::1"),
				[]string{"create: A 192.0.2.1, ttl 60; AAAA 2001:db8::1, ttl 60"},
				[]string{"192.0.2.1", "2001:db8::1"},
			},
			{f.request("web", "2001:db8::1", "192.0.2.1"), nil, []string{"192.0.2.1", "2001:db8::1"}},
			{
				f.request("web", "192.0.2.2"),
				[]string{"change: A 192.0.2.2 (was 192.0.2.1); withdraw AAAA 2001:db8::1"},
				[]string{"192.0.2.2"},
			},
			{longerTTL, []string{"change: A ttl 120 (was 60)"}, []string{"192.0.2.2"}},
			{recovered, []string{"change: renew the marker of A"}, []string{"192.0.2.2"}},
			{recovered, nil, []string{"192.0.2.2"}},
			{deletion, []string{"delete: 192.0.2.2"}, nil},
			{deletion, nil, nil},
		}
		for i, step := range steps {
			before := f.resolve("web")
			dryRun := step.request
			dryRun.DryRun = true
			assert.Equal(t, step.wantChanges, describeChanges(f.reconcile(dryRun)), "the dry run of step %d", i)
			require.Equal(t, before, f.resolve("web"), "the dry run of step %d has written", i)

			outcome := f.reconcile(step.request)
			assert.Equal(t, step.wantChanges, describeChanges(outcome), "step %d", i)
			assert.Equal(t, step.wantAddresses, outcome.Addresses, "step %d", i)
			assert.Equal(t, step.wantAddresses, f.resolve("web"), "step %d", i)
			assert.Equal(t, step.wantChanges != nil, outcome.MayHaveWritten, "step %d", i)
		}
	})
}

func TestTheRecordsOfOthersAreLeftAlone(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		f.add("manual", "A", "192.0.2.9")
		f.add("alias", "CNAME", "elsewhere.example.")
		ofOtherState := f.request("blog", "192.0.2.9")
		ofOtherState.Owner.UID = "other"
		f.reconcile(ofOtherState)
		ofNewerState := f.request("newer", "192.0.2.9")
		ofNewerState.Owner.Epoch = 2
		f.reconcile(ofNewerState)

		for name, want := range map[string]string{
			"manual": "its A record is in the way",
			"alias":  "its CNAME record is in the way",
			"blog":   "with other state",
			"newer":  "newer state",
		} {
			before := f.resolve(name)
			outcome, err := f.try(f.request(name, "192.0.2.1"))
			require.ErrorContains(t, err, want, name)
			assert.Equal(t, failure.Permanent, failure.KindOf(err), name)
			assert.False(t, outcome.Found || outcome.MayHaveWritten, name)

			assert.Empty(t, f.reconcile(f.deletion(name)).Changes, name)
			assert.Equal(t, before, f.resolve(name), name)
		}
	})
}

// assertNotServed checks that both a plan and an apply refuse the name.
func (f *fixture) assertNotServed(name, reason string) {
	f.t.Helper()
	for _, dryRun := range []bool{true, false} {
		request := f.request(name, "192.0.2.1")
		request.DryRun = dryRun
		outcome, err := f.try(request)
		require.ErrorContains(f.t, err, reason, name)
		assert.True(f.t, outcome.Unsupported, name)
		assert.False(f.t, outcome.MayHaveWritten, name)
	}
}

func TestANameAtOrUnderADelegationIsRefused(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		f.add("eu", "NS", "ns.other.example.")
		for _, name := range []string{"eu", "shop.eu", "a.b.eu", "*.eu"} {
			f.assertNotServed(name, ": eu."+f.zone.Name+" is delegated")
			assert.Empty(t, f.reconcile(f.deletion(name)).Changes, name)
		}

		for _, name := range []string{"@", "*", "neu", "eu.shop"} {
			f.reconcile(f.request(name, "192.0.2.1"))
			assert.Equal(t, []string{"192.0.2.1"}, f.resolve(name), name)
		}
	})
}

func TestARecordIsDeletedAlsoAfterItsNameWasDelegated(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		f.reconcile(f.request("shop.eu", "192.0.2.1", "2001:db8::1"))
		ofOtherState := f.request("blog.eu", "192.0.2.9")
		ofOtherState.Owner.UID = "other"
		f.reconcile(ofOtherState)
		f.add("eu", "NS", "ns.other.example.")

		deletion := f.deletion("shop.eu")
		deletion.Owner.Epoch = 2
		assert.Len(t, f.reconcile(deletion).Changes, 1)
		assert.False(t, f.holds("shop.eu") || f.holds("_slipway.shop.eu"))

		assert.Empty(t, f.reconcile(f.deletion("blog.eu")).Changes)
		assert.True(t, f.holds("blog.eu"))
	})
}

func TestADeletionLeavesAnotherZoneOfTheSameNameAlone(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		f.reconcile(f.request("web", "192.0.2.1"))
		deletion := f.deletion("web")
		deletion.ID = "1"

		assert.Empty(t, f.reconcile(deletion).Changes)
		assert.Equal(t, []string{"192.0.2.1"}, f.resolve("web"))
	})
}

func TestARotatedSecretIsReplacedByTheNewest(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		zoneID := f.reconcile(f.request("web", "192.0.2.1")).ID
		deletion := f.deletion("web")
		deletion.Credentials = f.env.StoreCredentials("", map[string]string{f.zone.Secret: "d3Jvbmc="})

		_, err := f.try(deletion)
		require.Equal(t, failure.Permanent, failure.KindOf(err))

		deletion.NewestCredentials = f.credentials
		deletion.ID = "1"
		_, err = f.try(deletion)
		require.ErrorContains(t, err, "the newest credentials do not see it")

		deletion.ID = zoneID
		f.reconcile(deletion)
		assert.Empty(t, f.resolve("web"))
	})
}

func TestAnOutageIsNotTakenForAMissingRecord(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		f.interrupt()
		_, err := f.try(f.deletion("web"))

		assert.Equal(t, failure.Unreachable, failure.KindOf(err))
	})
}

func TestEveryWritePassesTheFence(t *testing.T) {
	forEachProvider(t, func(t *testing.T, f *fixture) {
		checks := 0
		allowOneWrite := func(context.Context) error {
			checks++
			if checks > 1 {
				return failure.Superseded.Errorf("another worker has the activity")
			}
			return nil
		}
		reconcile := func(ctx context.Context, request publish.RecordRequest) (publish.Outcome, error) {
			return f.reconciler().Reconcile(fence.WithCheck(ctx, allowOneWrite), request)
		}
		outcome, err := activitytest.Run(t, reconcile, f.request("web", "192.0.2.1", "2001:db8::1"))

		require.ErrorContains(t, err, "another worker has the activity")
		assert.Equal(t, []string{"192.0.2.1"}, f.resolve("web"), "only the first write is made")
		assert.Equal(t, []string{"create: A 192.0.2.1, ttl 60"}, describeChanges(outcome))
	})
}

func TestAnUnknownProviderIsRefused(t *testing.T) {
	f := newFixture(t, startHetznerZone)
	requestsBefore := f.env.Cloud.Requests()
	request := f.request("web", "192.0.2.1")
	request.Record.Zone.Provider = "carrier-pigeon"
	_, err := f.try(request)

	require.ErrorContains(t, err, `no DNS provider "carrier-pigeon"`)
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.Equal(t, requestsBefore, f.env.Cloud.Requests())
}
