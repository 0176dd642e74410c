package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestRecordsFollowHealthAndLeaveOthersAlone(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	address := w.serve().Address
	names, zone := w.startKnot(
		"taken A 192.0.2.7", "alias CNAME taken", "*.wild A 192.0.2.8", "all AAAA 2001:db8::7", "@ MX 10 taken",
	)
	hosts, servers := w.serversWithOwnAddresses("web-1", "web-2")
	one := hosts["web-1"].IP
	two := hosts["web-2"].IP
	first := w.startApp("web-1", one)
	second := w.startApp("web-2", two)
	service := func(name, record, more string) string {
		const line = "  %s: {instances: {servers: [web-2, web-1]}, port: %d, dns: {%s}, %s}\n"
		return fmt.Sprintf(line, name, appPort, record, more)
	}
	unchanged := servers + zone + "services:\n" +
		service("first", `name: "@", mode: direct`, "") +
		service("kept", "name: Kept.Wild.Internal.Example., when_empty: keep", "") +
		service("fixed", `name: "*.apps"`, `publish_address: [192.0.2.1, "2001:DB8:0::1"]`)
	all := service("all", "mode: direct_multi, ttl: 30", "health: {path: /healthz}")
	w.spec(unchanged + all + service("taken", "", "") + service("alias", "", ""))
	w.fails("apply", "--yes").prints("its A record is in the way", "its CNAME record is in the way")
	assert.Equal(t, sorted(one, two, "2001:db8::7"), names.Resolve("all"))
	assert.Equal(t, []string{one}, names.Resolve("@"))
	assert.Equal(t, []string{one}, names.Resolve("kept.wild"), "a wildcard is no clash")
	assert.Equal(t, []string{"192.0.2.1", "2001:db8::1"}, names.Resolve("any.apps"))
	w.spec(unchanged + all)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"192.0.2.7"}, names.Resolve("taken"))

	names.Add("all", 999, "A 192.0.2.99")
	first.stop()
	w.ok("publish")
	assert.Equal(t, sorted(two, "2001:db8::7"), names.Resolve("all"))
	assert.EqualValues(t, 30, names.Records("all", dns.TypeA)[0].Header().Ttl)
	assert.Equal(t, []string{two}, names.Resolve("@"))
	second.stop()
	w.ok("publish").prints("withdraw A " + two)
	assert.Empty(t, names.Resolve("@"))
	assert.Equal(t, []string{two}, names.Resolve("kept.wild"))
	w.ok("status").prints("all: web-1 is unhealthy", "refuses connections")
	first.start()

	// The new name cannot be created, so the old one stays. Then the old key is refused, and the new key deletes it.
	w.ok("publish")
	names.Stop()
	w.spec(unchanged + service("all", "name: renamed, mode: direct_multi", ""))
	w.ok("plan").prints("delete DNS record all.internal.example")
	w.fails("apply", "--yes").prints("connection refused")
	assert.True(t, w.service("all").Records[0].Retired)
	stillNeeded := w.oldCredentialsInUse(address)
	assert.True(t, stillNeeded(), "nothing but the clean-up refers to them")
	names.ChangeSecret()
	w.fails("publish").prints("refuses key slipway")
	w.write("tsig", names.Secret)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{one}, names.Resolve("renamed"))
	assert.Equal(t, []string{"2001:db8::7"}, names.Resolve("all"))
	assert.False(t, stillNeeded())

	names.Stop()
	w.fails("destroy", "--yes").prints("no server was deleted")
	w.ok("publish", "--yes", "--forget", "renamed.internal.example")
	names.Resume()
	w.ok("destroy", "--yes")
	assert.Equal(t, []string{one}, names.Resolve("renamed"))
	assert.Equal(t, []string{"192.0.2.8"}, names.Resolve("kept.wild"), "not even the marker is left to hide the wildcard")
	assert.Len(t, names.Records("@", dns.TypeMX), 1)
}

// oldCredentialsInUse returns a function that reports whether the credentials of the record that is pending
// deletion are still in use. It runs the activity that their Blob workflow runs once a week.
func (w *workstation) oldCredentialsInUse(address string) func() bool {
	ctx := w.t.Context()
	c := w.dial(address)
	publisher, err := entity.Publisher(ctx, c, ownership.Owner{Cluster: "shop"})
	require.NoError(w.t, err)
	pending := slices.IndexFunc(publisher.Records, func(r publish.DNSRecord) bool { return r.PendingDeletion })
	blob := protocol.BlobRef{Cluster: "shop", Digest: publisher.Records[pending].Credentials}

	asker := worker.New(c, "asker", worker.Options{})
	asker.RegisterWorkflowWithOptions(func(ctx workflow.Context) (needed bool, err error) {
		options := workflow.ActivityOptions{TaskQueue: protocol.MainQueue, StartToCloseTimeout: time.Minute}
		ctx = workflow.WithActivityOptions(ctx, options)
		err = workflow.ExecuteActivity(ctx, string(protocol.IsBlobInUse), blob).Get(ctx, &needed)
		return needed, err
	}, workflow.RegisterOptions{Name: "Ask"})
	require.NoError(w.t, asker.Start())
	w.t.Cleanup(asker.Stop)
	return func() (needed bool) {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "asker"}, "Ask")
		require.NoError(w.t, err)
		require.NoError(w.t, run.Get(ctx, &needed))
		return needed
	}
}

func TestOnlyAFailedCheckDeregistersAnInstance(t *testing.T) {
	peer.Slow(t)
	w := withHost(t)
	address := w.externalTemporal("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20")
	w = w.with("TEMPORAL_ADDRESS=" + address)
	w.start("worker").prints("Ready")
	names, zone := w.startKnot()
	hosts, servers := w.serversWithOwnAddresses("web-1", "web-2")
	one := hosts["web-1"].IP
	two := hosts["web-2"].IP
	first := w.startApp("web-1", one)
	w.startApp("web-2", two)
	services := func(timeout string) {
		w.spec(servers + zone + fmt.Sprintf(`services:
  probed:
    instances: {servers: [web-1, web-2], ip: private}
    port: %d
    heartbeat_timeout: 1s
    dns: {mode: direct_multi}
  pushed:
    instances: {servers: [web-1, web-2]}
    port: 1
    health: {type: heartbeat}
    heartbeat_timeout: %s
    dns: {mode: direct_multi}`, appPort, timeout))
	}
	sendHeartbeat := func(input string) {
		w.temporal(address,
			"workflow", "signal", "--workflow-id", "publisher/shop", "--name", "heartbeat", "--input", input,
		).exits(0)
	}
	services("0")
	w.ok("apply", "--yes").prints("no heartbeat has come yet")
	require.Equal(t, sorted(one, two), names.Resolve("probed"))
	assert.Empty(t, names.Resolve("pushed"))

	sendHeartbeat(`{"service": "pushed", "server": "web-1"}`)
	sendHeartbeat(`{"service": "pushed", "server": "web-2"}`)
	sendHeartbeat(`{"service": "pushed", "server": "web-3"}`)
	sendHeartbeat(`"no heartbeat at all"`)
	first.stop()
	hosts["web-1"].SetDown(true)
	w.ok("publish").prints("no probe could be made over SSH")
	assert.Equal(t, sorted(one, two), names.Resolve("pushed"))
	assert.Equal(t, sorted(one, two), names.Resolve("probed"))
	w.ok("status").prints(`no instance on server "web-3"`)

	hosts["web-1"].SetDown(false)
	sendHeartbeat(`{"service": "pushed", "server": "web-2", "healthy": false}`)
	w.temporal(address, "workflow", "terminate", "--workflow-id", "publisher/shop").exits(0)
	w.temporal(address,
		"workflow", "execute", "--task-queue", "slipway", "--type", "Publish", "--input", `{"cluster": "shop"}`,
	).exits(0)
	assert.Equal(t, []string{one}, names.Resolve("pushed"))
	assert.Equal(t, []string{two}, names.Resolve("probed"))

	services("1s")
	w.ok("apply", "--yes")
	peer.Await(t, "the heartbeat to expire", func() bool {
		w.ok("publish")
		return len(names.Resolve("pushed")) == 0
	})
	runs := w.histories(address)
	assertReplays(t, runs)
	assert.Contains(t, continuedAsNew(runs), "Publisher")
}
