package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// These tests fill each snapshot up to the spec's limits.
const (
	payloadLimit = 2 << 20
	servers      = 5000
	tasks        = 200
	dependencies = 64
	barriers     = 500
)

func name(i int) string { return fmt.Sprintf("%063d", i) }

func assertFits[T any](t *testing.T, snapshot T) {
	t.Helper()
	encoded, err := json.Marshal(snapshot)
	require.NoError(t, err)
	assert.Less(t, len(encoded), payloadLimit)
	t.Logf("%d KiB", len(encoded)>>10)
}

func closedVerdicts() (verdicts dag.BarrierResults) {
	for i := range barriers {
		tally := dag.BarrierCounter{Task: name(i), Need: 2, Total: 2}
		verdict, _ := tally.Record(i, 0, name(0), dag.Unknown)
		verdicts.Add(verdict)
	}
	return verdicts
}

func TestFullestServerFitsAPayload(t *testing.T) {
	long, hash := strings.Repeat(`<"`, 5000), digest.Of(nil)
	cause := ledger.Cause{Time: time.Now(), Run: 1e6, RequestedBy: strings.Repeat("x", 100), Source: ledger.FromRun}
	state := ServerState{Job: &Job{Assignment: Assignment{BarrierNames: map[int]string{}, BarrierResults: closedVerdicts()}}}
	reads := strings.Fields(".Task .Profile .Params .Servers .Server.Name .Server.Role .Server.Pool .Server.FailureDomain .Server.PublicIP .Server.PrivateIP")
	for i := range 12 {
		reads = append(reads, ".Server.Labels."+name(i))
	}
	snapshot := facts.Values{Profile: "p", ParamTypes: hash, Servers: hash}.Snapshot(reads)
	var listings []ledger.ListedTask
	for i := range tasks {
		listings = append(listings, ledger.ListedTask{Task: name(i), Origin: ledger.Origin{Desired: hash, Credentials: hash, Content: hash, Task: 1e6}})
		state.Job.Steps = append(state.Job.Steps, dag.Step{
			Task: name(i), RenamedFrom: name(i), Work: dag.Work{Profile: name(i), Content: hash}, Policy: dag.Policy{Lock: name(i)},
			Awaits: slices.Repeat([]int{barriers}, dependencies), Reads: reads, ParamTypes: hash[:12],
		})
		state.Job.StepStates = append(state.Job.StepStates, StepState{Reason: text.Line(long, ledger.MaxReason)})
	}
	for i := range barriers {
		state.Job.BarrierNames[i] = name(i) + " on all of pool " + name(i)
	}
	state.TrackTasks(listings)
	for i := range 2 * tasks {
		task := name(i % tasks)
		state.StartAttempt(task, task, ledger.Attempt{Operation: op.Install, Version: ledger.Version{Content: hash, Inputs: hash, Facts: snapshot}}, "123456789012", cause)
		state.EndAttempt(task, ledger.Outcome{Kind: ledger.Rejected, RejectReason: long, LogTail: long}, cause)
		state.Find(task).MarkedAs = task
		state.AddSecretRefs(ledger.SecretRef{ID: fmt.Sprintf("%016d", i), Blob: hash})
	}
	assertFits(t, state)
}

func TestFullestRunFitsAPayload(t *testing.T) {
	run := RunInput{Progress: &RunProgress{}}
	var everyone dag.Set
	for i := range servers {
		everyone.Add(i)
		run.Servers = append(run.Servers, name(i))
		run.Progress.Rollout.RequestSlot(i, rollout.Member{Domain: name(i), Limit: dag.Limit{Percent: 25}})
	}
	for i := range barriers {
		run.Progress.Tallies = append(run.Progress.Tallies, dag.BarrierCounter{Task: name(i), Need: servers, Total: servers, Counted: everyone})
	}
	assertFits(t, run)
}

func TestFullestClusterFitsAPayload(t *testing.T) {
	var state cluster.State
	for i := range servers * 3 / 2 {
		state.Roster = append(state.Roster, cluster.Member{Name: name(i), Hetzner: true, Protect: true, Dropped: true})
	}
	for range 1000 {
		state.Admit(cluster.Run{Nonce: "n", WorkflowID: strings.Repeat("x", 1000), Error: strings.Repeat("x", 2000)}, "n", time.Now())
	}
	assertFits(t, state)
}
