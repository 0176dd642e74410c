package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

func (w *workstation) describeSchedule(address string) *client.ScheduleDescription {
	w.t.Helper()
	c := w.dial(address)
	description, err := c.ScheduleClient().GetHandle(w.t.Context(), "sync/shop").Describe(w.t.Context())
	require.NoError(w.t, err)
	return description
}

// awaitSync returns the next report that is as wanted.
func (w *workstation) awaitSync(what string, wanted func(syncReport) bool) syncReport {
	w.t.Helper()
	first := w.syncStatus().Last
	last := first
	peer.Await(w.t, what, func() bool {
		time.Sleep(200 * time.Millisecond)
		last = w.syncStatus().Last
		return last != nil && (first == nil || last.StartedAt != first.StartedAt) && wanted(*last)
	})
	return *last
}

func TestAScheduledSyncFindsAServerThatIsOff(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	address := w.serve().Address
	w.tasks("os")
	w.addProbes("os")
	pool := `
pools:
  web: {count: 2, type: cx23, image: debian-12, tasks: [os]}
`
	w.spec(pool + "sync: {every: 1s}")
	assert.NotContains(t, w.ok("apply", "--yes").output(), "will not run")
	schedule := w.describeSchedule(address).Schedule
	assert.Equal(t, enums.SCHEDULE_OVERLAP_POLICY_SKIP, schedule.Policy.Overlap)
	assert.Equal(t, 100*time.Millisecond, schedule.Spec.Jitter)

	noDrift := func(r syncReport) bool { return r.Totals["ready"] == 2 && len(r.Drift) == 0 }
	assert.True(t, w.awaitSync("a sync after the apply", noDrift).Scheduled)
	before := w.serverEvents(address)
	w.awaitSync("another", noDrift)
	assert.Equal(t, before, w.serverEvents(address), "nothing was new")

	// The schedule is paused first. A server that went down during a sync would cut off a probe, and change the ledger.
	w.ok("sync", "pause").prints("The sync every 1s is paused (by tester)")
	peer.Await(t, "the last sync to end", func() bool {
		return len(w.describeSchedule(address).Info.RunningWorkflows) == 0
	})
	action, _, err := api.Server.Poweroff(t.Context(), cloudServers(t, api)[1])
	require.NoError(t, err)
	require.NoError(t, api.Action.WaitFor(t.Context(), action))
	w.ok("sync", "resume").prints("A sync runs every 1s, next at")
	caught := w.awaitSync("the server to be missed", func(r syncReport) bool { return len(r.Drift) > 0 })
	assert.Equal(t, []string{"server web-2: it is off at Hetzner"}, caught.findings())
	assert.Equal(t, "off", w.status().Servers[1].ProviderState)
	assert.Equal(t, []string{"server: off: it is off at Hetzner"}, w.syncEvents("web-2"))
	assert.Equal(t, []string{"web-1/os completed 1", "web-2/os completed 1"}, w.taskStates())

	w.ok("sync", "pause")
	w.spec(pool + "sync: {every: 1h}")
	w.ok("apply", "--yes", "--exclude", "web-2")
	w.ok("status").prints("The sync every 1h is paused")
	w.spec(pool)
	w.ok("apply", "--yes", "--exclude", "web-2")
	assert.Nil(t, w.syncStatus().Schedule)
	w.spec(pool + "sync: {every: 2h}")
	w.ok("apply", "--yes", "--exclude", "web-2")
	w.ok("destroy", "--yes", "--server", "web-2")
	w.ok("status").prints("A sync runs every 2h")
	w.ok("destroy", "--yes")
	assert.Equal(t, syncStatus{}, w.syncStatus())
}

func TestACommandDoesNotRunScheduledSyncs(t *testing.T) {
	w := withHost(t)
	w.task("slow", "hold go")
	w.spec(`
servers:
  a: {@HOST@, tasks: [slow]}
sync: {every: 1s}`)
	apply := w.start("apply", "--yes")
	w.awaitStart("a/slow")
	address := statedir.Dir(w.path("state")).ReadEndpoint().Address()
	peer.Await(t, "a sync to fall due, and the next to find it waiting", func() bool {
		return w.describeSchedule(address).Info.NumActionsSkippedOverlap > 0
	})
	status := w.syncStatus()
	assert.Nil(t, status.Last)
	assert.False(t, status.Schedule.Served)
	w.release("go")
	apply.exits(0).prints("The sync every 1s will not run: a schedule needs slipway server")

	w.serveEmbedded()
	assert.True(t, w.awaitSync("slipway server to run one", func(r syncReport) bool {
		return r.Totals["running"] == 1
	}).Scheduled)
}

func TestAWorkerRunsSchedulesOnAnExternalTemporal(t *testing.T) {
	w := newWorkstation(t)
	w = w.with("TEMPORAL_ADDRESS=" + w.externalTemporal())
	w.start("worker").prints("Ready")
	w.spec("sync: {every: 1s}")
	w.ok("apply", "--yes")
	assert.True(t, w.awaitSync("a sync", func(syncReport) bool { return true }).Scheduled)
	w.ok("destroy", "--yes")
	assert.Nil(t, w.syncStatus().Schedule)
}
