package sync_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestWhatASyncRepairs(t *testing.T) {
	tests := map[string]struct {
		arrange   func(*fixture)
		wantCalls []string
		wantDrift []string
		wantNote  string
	}{
		"everything that the spec allows": {
			arrange: func(*fixture) {},
			wantCalls: []string{
				"compare Hetzner", "probe", "publish", "check runs", "repair Hetzner",
				"compare nodes", "check runs", "repair nodes", "record",
			},
			wantDrift: []string{"publication repaired", "cloud repaired", "node repaired"},
		},
		"nothing if the request says so": {
			arrange:   func(f *fixture) { f.request.NoRepair = true },
			wantCalls: []string{"compare Hetzner", "probe", "compare publication", "compare nodes", "record"},
			wantDrift: []string{"publication found", "cloud found", "node found"},
		},
		"only the kinds that the spec lists": {
			arrange: func(f *fixture) { f.scope.Repairs = []desired.Repair{desired.RepairNodeLabels} },
			wantCalls: []string{
				"compare Hetzner", "probe", "compare publication", "compare nodes", "check runs", "repair nodes", "record",
			},
			wantDrift: []string{"publication found", "cloud found", "node repaired"},
		},
		"no difference that has no step": {
			arrange: func(f *fixture) { f.hetzner.Differences[0].Step = nil },
			wantCalls: []string{
				"compare Hetzner", "probe", "publish", "compare nodes", "check runs", "repair nodes", "record",
			},
			wantDrift: []string{"publication repaired", "cloud found", "node repaired"},
		},
		"only the publication during a run": {
			arrange:   func(f *fixture) { f.scope.ActiveRun = 4 },
			wantCalls: []string{"list servers", "probe", "publish", "record"},
			wantDrift: []string{"publication repaired"},
			wantNote:  "run 4 is unfinished",
		},
		"nothing more once a run has begun": {
			arrange:   func(f *fixture) { f.runHasBegun = true },
			wantCalls: []string{"compare Hetzner", "probe", "publish", "check runs", "compare nodes", "record"},
			wantDrift: []string{"publication repaired", "cloud found", "node found"},
			wantNote:  "a run has begun meanwhile",
		},
		"only the publication until an apply has followed another operation": {
			arrange:   func(f *fixture) { f.scope.UnappliedRun = &cluster.Run{Number: 3, Operation: cluster.Restore} },
			wantCalls: []string{"compare Hetzner", "probe", "publish", "compare nodes", "record"},
			wantDrift: []string{"publication repaired", "cloud found", "node found"},
			wantNote:  "until an apply has followed run 3",
		},
		"nothing that the cluster does not have": {
			arrange:   func(f *fixture) { f.scope = protocol.SyncScope{ServerCount: 2} },
			wantCalls: []string{"probe", "record"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.arrange(f)
			report, err := f.run()

			require.NoError(t, err, "drift is no failure")
			assert.Equal(t, test.wantCalls, f.calls)
			assert.Equal(t, test.wantDrift, summarize(report))
			assert.Equal(t, report, f.recorded.Report)
			if test.wantNote == "" {
				assert.Empty(t, report.Notes)
			} else {
				require.Len(t, report.Notes, 1)
				assert.Contains(t, report.Notes[0], test.wantNote)
			}
		})
	}
}

func TestAnErrorInOneCheckDoesNotStopTheOthers(t *testing.T) {
	tests := map[string]struct {
		arrange   func(*fixture)
		wantError string
		wantDrift []string
	}{
		"Hetzner stays unreachable": {
			arrange:   func(f *fixture) { f.fail("compare Hetzner", failure.Unreachable, 3) },
			wantError: "every Hetzner server is unknown: it failed",
			wantDrift: []string{"publication repaired", "node repaired"},
		},
		"Hetzner rejects the token": {
			arrange:   func(f *fixture) { f.fail("compare Hetzner", failure.Permanent, 1) },
			wantError: "every Hetzner server is unknown: it failed",
			wantDrift: []string{"publication repaired", "node repaired"},
		},
		"only the servers can be listed": {
			arrange:   func(f *fixture) { f.hetzner.CompareError = "timeout" },
			wantError: "the cloud's resources were not compared: timeout",
			wantDrift: []string{"publication repaired", "node repaired"},
		},
		"the publisher fails": {
			arrange:   func(f *fixture) { f.fail("publish", failure.Permanent, 1) },
			wantError: "publication: it failed",
			wantDrift: []string{"cloud repaired", "node repaired"},
		},
		"a repair fails, and is not retried": {
			arrange:   func(f *fixture) { f.errors["repair Hetzner"] = []error{errors.New("unclassified")} },
			wantError: "firewall main was not repaired: unclassified",
			wantDrift: []string{"publication repaired", "cloud found", "node repaired"},
		},
		"the nodes cannot be labelled": {
			arrange:   func(f *fixture) { f.fail("repair nodes", failure.Unreachable, 1) },
			wantError: "node labels: it failed",
			wantDrift: []string{"publication repaired", "cloud repaired", "node found"},
		},
		"the result cannot be recorded": {
			arrange:   func(f *fixture) { f.fail("record", failure.Permanent, 1) },
			wantError: "it failed",
			wantDrift: []string{"publication repaired", "cloud repaired", "node repaired"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.arrange(f)
			report, err := f.run()

			assert.EqualValues(t, "SyncIncomplete", failure.KindOf(err))
			assert.Equal(t, []string{test.wantError}, report.Errors)
			assert.Equal(t, test.wantDrift, summarize(report))
			assert.Contains(t, f.calls, "record")
		})
	}
}

func TestASupersededSyncEndsAtOnce(t *testing.T) {
	for _, call := range []string{"compare Hetzner", "probe", "record"} {
		t.Run(call, func(t *testing.T) {
			f := newFixture(t)
			f.fail(call, failure.Superseded, 1)
			_, err := f.run()

			assert.Equal(t, failure.Superseded, failure.KindOf(err))
			assert.Equal(t, call, f.calls[len(f.calls)-1])
		})
	}
}

func TestARefusedSyncDoesNothing(t *testing.T) {
	f := newFixture(t)
	f.fail("scope", failure.Permanent, 1)
	_, err := f.run()

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.Empty(t, f.calls)
}

func TestTwoBadRepliesFromHetznerAreRetried(t *testing.T) {
	f := newFixture(t)
	f.fail("compare Hetzner", failure.Unreachable, 2)
	report, err := f.run()

	require.NoError(t, err)
	assert.Contains(t, summarize(report), "cloud repaired")
}

func TestOnlyAScheduledSyncReusesAFreshComparison(t *testing.T) {
	tests := map[string]struct {
		scheduled  bool
		age        time.Duration
		wantReused bool
	}{
		"scheduled and fresh": {true, 30 * time.Second, true},
		"scheduled and old":   {true, 2 * time.Minute, false},
		"requested and fresh": {false, 30 * time.Second, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.env.SetStartTime(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
			earlier := cluster.Finding{Kind: cluster.HetznerDrift, Subject: "volume data"}
			f.request.Scheduled = test.scheduled
			f.scope.LastComparison = drift.Comparison{At: f.env.Now().Add(-test.age), Findings: []cluster.Finding{earlier}}
			report, err := f.run()

			require.NoError(t, err)
			assert.Equal(t, test.wantReused, f.calls[0] == "list servers")
			assert.Equal(t, test.wantReused, report.Drift[1] == earlier)
			assert.Equal(t, test.wantReused, report.ComparedAt.Equal(f.scope.LastComparison.At))
		})
	}
}

func TestServersAreProbedInBatches(t *testing.T) {
	f := newFixture(t)
	f.scope.ServerCount = 450
	f.request.SkipSSH = true
	f.hetzner.Servers.Set(449, drift.Off)
	f.serverResult.Report.Totals.Servers = 1
	report, err := f.run()
	require.NoError(t, err)

	var ranges [][2]int
	for _, batch := range f.batches {
		ranges = append(ranges, [2]int{batch.From, batch.To})
		assert.True(t, batch.SkipSSH)
		assert.Equal(t, drift.Off, batch.ProviderStates.Get(449))
	}
	assert.Equal(t, [][2]int{{0, 200}, {200, 400}, {400, 450}}, ranges)
	assert.Equal(t, 3, report.Totals.Servers, "the batches' reports are added up")
}

func TestWhichOpenFindingsAreCleared(t *testing.T) {
	cloud := cluster.Finding{Kind: cluster.HetznerDrift, Subject: "volume data"}
	publication := cluster.Finding{Kind: drift.PublicationDrift, Subject: "DNS record web.example.com"}
	node := cluster.Finding{Kind: cluster.NodeLabelDrift, Subject: "node-2"}

	tests := map[string]struct {
		arrange func(*fixture)
		want    []cluster.Finding
	}{
		"those that were seen to be gone": {
			arrange: func(*fixture) {},
			want:    []cluster.Finding{publication, cloud, node},
		},
		"those about what has left the spec": {
			arrange: func(f *fixture) {
				f.scope.Account = nil
				f.scope.Publishes = false
				f.scope.HasNodeLabels = false
			},
			want: []cluster.Finding{publication, cloud, node},
		},
		"none that a run kept from being checked": {
			arrange: func(f *fixture) { f.scope.ActiveRun = 4 },
			want:    []cluster.Finding{publication},
		},
		"none whose check has failed": {
			arrange: func(f *fixture) {
				f.fail("compare Hetzner", failure.Permanent, 1)
				f.fail("publish", failure.Permanent, 1)
				f.fail("compare nodes", failure.Unreachable, 1)
			},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.scope.EmitsDriftEvents = true
			f.scope.OpenDrift = []cluster.Finding{cloud, publication, node}
			f.hetzner.Cleared = []cluster.Finding{cloud}
			test.arrange(f)
			_, _ = f.run() // Some of the cases fail, and are recorded all the same.

			assert.Equal(t, &cluster.DriftUpdate{EmitsEvents: true, Cleared: test.want}, f.recorded.DriftUpdate)
		})
	}
}

func TestWhichEventsASyncEmitsItself(t *testing.T) {
	tests := map[string]struct {
		hasSink    bool
		oldHistory bool
		want       []string
	}{
		"none without a sink": {},
		"only the repairs":    {hasSink: true, want: []string{"repaired firewall main"}},
		"all of them in a history from before the cluster emitted any": {
			hasSink:    true,
			oldHistory: true,
			want:       []string{"found load balancer lb", "repaired firewall main", "cleared volume data"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.scope.EmitsDriftEvents = test.hasSink
			f.scope.Repairs = []desired.Repair{desired.RepairFirewall}
			f.scope.OpenDrift = []cluster.Finding{
				{Kind: cluster.NodeLabelDrift, Subject: "node-1"},
				{Kind: cluster.HetznerDrift, Subject: "volume data"},
			}
			if test.oldHistory {
				f.env.OnGetVersion("cluster-announces-drift", workflow.DefaultVersion, 1).Return(workflow.DefaultVersion)
			}
			_, err := f.run()

			require.NoError(t, err)
			assert.Equal(t, test.want, f.events)
			assert.Equal(t, test.oldHistory, f.recorded.DriftUpdate == nil)
		})
	}
}
