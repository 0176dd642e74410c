package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/log"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/recordings"
)

func discardLogger() log.Logger { return log.NewStructuredLogger(slog.New(slog.DiscardHandler)) }

// histories reads every run of every workflow.
func (w *workstation) histories(address string) []recordings.Recording {
	w.t.Helper()
	ctx := w.t.Context()
	c := w.dial(address)
	all, err := recordings.Read(ctx, c)
	require.NoError(w.t, err)
	require.NoError(w.t, recordings.SaveIfRecording(all))
	return all
}

// everythingStored returns all histories, and the embedded server's log if there is one.
func (w *workstation) everythingStored(address string) string {
	w.t.Helper()
	if w.sharedNamespace() != "" {
		return w.storedHistories(address)
	}
	return w.storedHistories(address) + w.read("state/server.log")
}

// storedHistories returns all histories as one text to search in, with the content of blobs decompressed.
func (w *workstation) storedHistories(address string) string {
	w.t.Helper()
	var all strings.Builder
	for _, run := range w.histories(address) {
		raw, err := proto.Marshal(run.History)
		require.NoError(w.t, err)
		all.Write(raw)
		if run.GetType().GetName() != "Blob" {
			continue
		}
		var chunk struct{ Data []byte }
		started := run.History.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		input := started.GetInput().GetPayloads()[0]
		require.NoError(w.t, json.Unmarshal(input.GetData(), &chunk))
		unpacked, err := gzip.NewReader(bytes.NewReader(chunk.Data))
		require.NoError(w.t, err)
		_, err = io.Copy(&all, unpacked)
		require.NoError(w.t, err)
	}
	return all.String()
}

// assertReplays checks that every history replays, and that no workflow task has failed on the way.
func assertReplays(t *testing.T, runs []recordings.Recording) {
	t.Helper()
	for _, run := range runs {
		id := run.GetExecution().GetWorkflowId()
		assert.NoError(t, run.Replay(), id)
		for _, event := range run.History.GetEvents() {
			assert.Empty(t, event.GetWorkflowTaskFailedEventAttributes().GetFailure().GetStackTrace(), id)
		}
	}
}

// continuedAsNew returns the set of workflow types of which a run has continued as new.
func continuedAsNew(runs []recordings.Recording) map[string]bool {
	types := map[string]bool{}
	for _, run := range runs {
		if run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
			types[run.GetType().GetName()] = true
		}
	}
	return types
}

func TestEveryWorkflowReplays(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	address := w.serve().Address
	w.task("flaky", `[ -e "$HOME/once" ] || { touch "$HOME/once"; exit 1; }`)
	w.task("slow", "hold go")
	w.tasks("last")
	w.spec(`
pools:
  web: {count: 2, type: cx23, image: debian-12, parallel_tasks: 2, tasks: [flaky, slow, last]}
tasks:
  flaky: {retries: 1, retry_delay: 10ms}
  last: {depends_on: [{task: flaky, pool: web}, slow]}`)
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", DropResponse: true})
	apply := w.start("apply", "--yes")
	w.awaitStart("web-1/slow", "web-2/slow")
	w.ok("pause")
	assertReplays(t, w.histories(address))
	w.ok("resume")
	w.ok("cancel")
	apply.exits(1)
	w.release("go")
	w.ok("apply", "--yes")
	w.ok("logs")
	w.operations("last", "", "restart")
	w.ok("task", "restart")
	w.ok("state", "reset", "last")
	w.ok("doctor")
	w.ok("destroy", "--server", "web-2", "--yes")

	runs := w.histories(address)
	types := map[string]bool{}
	for _, run := range runs {
		types[run.GetType().GetName()] = true
	}
	// Only a separate worker publishes its key, so this one is absent when the test runs on an embedded server.
	delete(types, "WorkerKey")
	assert.Equal(t, map[string]bool{
		"Run":     true,
		"Cluster": true,
		"Server":  true,
		"Blob":    true,
		"Logs":    true,
		"Inspect": true,
		"Preview": true,
	}, types)
	assertReplays(t, runs)
}

func TestEverythingSurvivesContinuingAsNew(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	address := w.externalTemporal("--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20")
	w = w.with("TEMPORAL_ADDRESS=" + address)
	w.start("worker").prints("Ready")
	w.task("flaky", `[ -e "$HOME/once" ] || { touch "$HOME/once"; exit 1; }`)
	w.task("slow", "sleep 1")
	w.tasks("last")
	for _, task := range []string{"flaky", "slow", "last"} {
		w.operations(task, "", "restart")
	}
	w.spec(`
hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 2222}]}
floating_ips: {front: {pool: web}}
pools:
  web:
    count: 3
    type: cx23
    image: debian-12
    volumes: [{name: data, size: 10, mount: /srv}]
    parallel_tasks: 2
    tasks: [slow, flaky, last]
tasks:
  flaky: {retries: 1, retry_delay: 10ms}
  last: {depends_on: [{task: flaky, pool: web}, slow]}`)
	assert.Len(t, w.startedBy(0, "apply", "--yes"), 3*4)
	assert.Len(t, cloudServers(t, api), 3)
	assert.Len(t, w.startedBy(0, "task", "restart"), 3*3)
	assert.Empty(t, w.startedBy(0, "apply", "--yes"))
	w.edit("count: 3", "count: 2", "cx23", "cx33")
	assert.Len(t, w.startedBy(0, "apply", "--yes", "--allow-destroy", "--replace", "web-1"), 4)
	w.assertNoChanges()
	w.ok("destroy", "--yes", "--delete-volumes")
	assert.Empty(t, cloudResources(t, api))

	runs := w.histories(address)
	assert.Equal(t, map[string]bool{"Run": true, "Cluster": true, "Server": true}, continuedAsNew(runs))
	assertReplays(t, runs)
}

func TestAConvergenceThatIsStillWaitingReplays(t *testing.T) {
	w := withKubernetes(t)
	address := w.serve().Address
	w.kubernetes("\nconverge: {@OWN@, endpoints: {required: [@NS@/missing]}}")
	w.ok("apply", "--yes", "--detach")
	w.awaitStatus("the gate to wait", func(c convergence) bool { return c.Gates[0].State == "running" })
	peer.Await(t, "it to be listed", func() bool {
		runs := w.histories(address)
		assertReplays(t, runs)
		return slices.ContainsFunc(runs, func(run recordings.Recording) bool {
			return run.GetType().GetName() == "Converge"
		})
	})
	w.ok("cancel")
}
