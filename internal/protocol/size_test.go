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

// These tests fill the state of each workflow up to the limits of a spec. It must still fit one Temporal payload, or
// the workflow could not continue as new.
const (
	payloadLimit    = 2 << 20
	maxServers      = 5000
	maxTasks        = 200
	maxDependencies = 64
	maxBarriers     = 500
)

// longName returns a distinct name of the greatest length that a spec allows.
func longName(i int) string {
	return fmt.Sprintf("%063d", i)
}

func assertFits[T any](t *testing.T, state T) {
	t.Helper()
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	assert.Less(t, len(encoded), payloadLimit)
	t.Logf("%d KiB", len(encoded)>>10)
}

// fullestAssignment has every barrier closed, since only a closed barrier has a reason.
func fullestAssignment(reads []string) Assignment {
	hash := digest.Of(nil)
	assignment := Assignment{BarrierNames: map[int]string{}}
	for i := range maxBarriers {
		counter := dag.BarrierCounter{Task: longName(i), Need: 2, Total: 2}
		result, _ := counter.Record(i, 0, longName(0), dag.Unknown)
		assignment.BarrierResults.Add(result)
		assignment.BarrierNames[i] = longName(i) + " on all of pool " + longName(i)
	}

	for i := range maxTasks {
		assignment.Steps = append(assignment.Steps, dag.Step{
			Task:        longName(i),
			RenamedFrom: longName(i),
			Work:        dag.Work{Profile: longName(i), Content: hash},
			Policy:      dag.Policy{Lock: longName(i)},
			Awaits:      slices.Repeat([]int{maxBarriers}, maxDependencies),
			Reads:       reads,
			ParamTypes:  hash[:12],
		})
	}
	return assignment
}

func TestTheFullestServerFitsAPayload(t *testing.T) {
	// JSON escapes both of these characters.
	longText := strings.Repeat(`<"`, 5000)
	hash := digest.Of(nil)

	reads := strings.Fields(".Task .Profile .Params .Servers .Server.Name .Server.Role .Server.Pool " +
		".Server.FailureDomain .Server.PublicIP .Server.PrivateIP")
	for i := range 12 {
		reads = append(reads, ".Server.Labels."+longName(i))
	}

	state := ServerState{Job: &Job{Assignment: fullestAssignment(reads)}}
	var tasks []ledger.ListedTask
	for i := range maxTasks {
		origin := ledger.Origin{Desired: hash, Credentials: hash, Content: hash, Task: 1e6}
		tasks = append(tasks, ledger.ListedTask{Task: longName(i), Origin: origin})
		state.Job.StepStates = append(state.Job.StepStates, StepState{Reason: text.Line(longText, ledger.MaxReason)})
	}
	state.TrackTasks(tasks)

	snapshot := facts.Values{Profile: "p", ParamTypes: hash, Servers: hash}.Snapshot(reads)
	version := ledger.Version{Content: hash, Inputs: hash, Facts: snapshot}
	attempt := ledger.Attempt{Operation: op.Install, Version: version}
	cause := ledger.Cause{Time: time.Now(), Run: 1e6, RequestedBy: strings.Repeat("x", 100), Source: ledger.FromRun}
	for i := range 2 * maxTasks {
		task := longName(i % maxTasks)
		state.StartAttempt(task, task, attempt, "123456789012", cause)
		state.EndAttempt(task, ledger.Outcome{Kind: ledger.Rejected, RejectReason: longText, LogTail: longText}, cause)
		state.Find(task).MarkedAs = task
		state.AddSecretRefs(ledger.SecretRef{ID: fmt.Sprintf("%016d", i), Blob: hash})
	}
	assertFits(t, state)
}

func TestTheFullestRunFitsAPayload(t *testing.T) {
	run := RunInput{Progress: &RunProgress{}}
	var allServers dag.Set
	for i := range maxServers {
		allServers.Add(i)
		run.Servers = append(run.Servers, longName(i))
		run.Progress.Rollout.RequestSlot(i, rollout.Member{Domain: longName(i), Limit: dag.Limit{Percent: 25}})
	}
	for i := range maxBarriers {
		counter := dag.BarrierCounter{Task: longName(i), Need: maxServers, Total: maxServers, Counted: allServers}
		run.Progress.Tallies = append(run.Progress.Tallies, counter)
	}
	assertFits(t, run)
}

func TestTheFullestClusterFitsAPayload(t *testing.T) {
	var state cluster.State
	for i := range maxServers * 3 / 2 {
		state.Roster = append(state.Roster, cluster.Member{Name: longName(i), Hetzner: true, Protect: true, Dropped: true})
	}

	run := cluster.Run{Nonce: "n", WorkflowID: strings.Repeat("x", 1000), Error: strings.Repeat("x", 2000)}
	for range 1000 {
		state.Admit(run, run.Nonce, time.Now())
	}
	assertFits(t, state)
}
