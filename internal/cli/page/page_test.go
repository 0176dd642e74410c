package page

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

func at(second int) time.Time { return time.Date(2030, 1, 2, 3, 4, second, 0, time.UTC) }

// appliedCluster has os and then pg on db, and os and then app on web. app also waits for pg on db.
func appliedCluster() *desired.Cluster {
	return &desired.Cluster{
		Tasks: []desired.Task{
			{Name: "os"},
			{Name: "pg", After: []string{"os"}},
			{Name: "app", After: []string{"os"}, Awaits: []int{0}},
		},
		Barriers: []desired.Barrier{{Task: "pg", Servers: []int{0}, Required: 1}},
		Servers: []desired.Server{
			{Host: desired.Host{Name: "db", ParallelTasks: 2}, Tasks: []int{0, 1}},
			{Host: desired.Host{Name: "web", ParallelTasks: 2}, Tasks: []int{0, 2}},
		},
	}
}

func attempted(task string, state ledger.State, from, to int) ledger.Entry {
	last := ledger.Attempt{State: state, StartedAt: at(from), EndedAt: at(to)}
	return ledger.Entry{Task: task, State: state, Run: 7, Source: ledger.FromRun, Last: last}
}

func serverStates() []protocol.ServerState {
	app := attempted("app", ledger.Failed, 30, 40)
	app.Last.Reason = "exit status 3"
	app.Last.LogTail = "<script>alert(1)</script>"

	db := protocol.ServerState{Name: "db"}
	db.PrivateIP = "10.0.0.2"
	db.Entries = []ledger.Entry{attempted("os", ledger.Completed, 0, 10), attempted("pg", ledger.Completed, 10, 30)}
	web := protocol.ServerState{Name: "web", Job: &protocol.Job{Error: "no route", WaitingFor: "a rollout slot"}}
	web.Entries = []ledger.Entry{attempted("os", ledger.Completed, 0, 5), app}
	return []protocol.ServerState{db, web}
}

func html(t *testing.T, p Page) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, p.Write(&out))
	return out.String()
}

func TestTemplateShowsEveryPartOfAFullPage(t *testing.T) {
	run := cluster.Run{
		Number: 7, Operation: cluster.Apply, RequestedBy: "ada", StartedAt: at(0), State: cluster.Failed, Error: "it broke",
	}
	state := cluster.State{Environment: "prod", Generation: 3, Runs: []cluster.Run{run}}
	state.Cluster = "shop"
	status := render.NewStatus(state, serverStates())
	status.WaitingFor = "an approval"
	status.Convergence = &converge.Report{
		Run: 6,
		Gates: []converge.Gate{
			{Name: converge.IngressGate, State: converge.Failed, Reason: "status 502", StartedAt: at(0), EndedAt: at(9)},
		},
		Heals: []converge.HealRecord{{
			Gate: converge.IngressGate,
			HealProposal: converge.HealProposal{
				Action: converge.DeletePod, Target: desired.Object{Namespace: "n", Kind: "pod", Name: "p"}, Reason: "stuck",
			},
			HealResult: converge.HealResult{Outcome: converge.HealDone},
		}},
	}
	full := New(status, appliedCluster(), serverStates(), at(50))
	full.Timeline.Omitted = 2

	got := html(t, full)

	for _, want := range []string{
		"<h1>shop <small>prod</small></h1>",
		"Generation 3. As of 2030-01-02 03:04:50 UTC.",
		`Run 7, apply by ada, started 2030-01-02 03:04:00 UTC: <b class="state failed">failed</b>: it broke`,
		"It is waiting for an approval.",
		`class="across"`,
		">completed on 2 of 2<",
		">failed; done on 0 of 1<",
		"Timeline of run 7",
		"Its tasks took 40s.",
		"2 more attempts are left out.",
		`<span style="left: 25.00%">10s</span>`,
		`<td>web<td>app ◆<td>10s <b class="state">failed</b>`,
		"left: 75.00%; width: 25.00%",
		"Gates of run 6",
		`<td>ingress<td><b class="state failed">failed</b><td>9s<td>status 502`,
		`<td>heal for ingress<td><b class="state done">done</b><td><td>delete n/pod/p (stuck)`,
		"<td>10.0.0.2<td>",
		"<div>no route</div><div>waiting for a rollout slot</div>",
		"exit status 3<pre>&lt;script&gt;alert(1)&lt;/script&gt;</pre>",
	} {
		assert.Contains(t, got, want)
	}
	assert.NotContains(t, got, "<script")
	assert.NotContains(t, got, "ZgotmplZ", "html/template has rejected a value")
}

func TestPageOfADestroyedClusterHasNoSections(t *testing.T) {
	got := html(t, New(render.Status{Cluster: "shop", Destroyed: true}, nil, nil, at(0)))

	assert.Contains(t, got, "Destroyed.")
	assert.NotContains(t, got, "<h2>")
}

func TestPageShowsOnlyTheGivenServers(t *testing.T) {
	applied := appliedCluster()

	got := New(render.Status{}, applied, serverStates()[:1], at(50))

	require.Len(t, got.Diagram.Boxes, 2)
	assert.Equal(t, 1, got.Diagram.Boxes[0].Servers)
	assert.Len(t, got.Timeline.Bars, 2)
	assert.Equal(t, appliedCluster(), applied, "the cached desired state must not change")
}

func TestDiagramPutsTasksRightOfTheirDependencies(t *testing.T) {
	got := New(render.Status{}, appliedCluster(), serverStates(), at(50)).Diagram

	assert.Equal(t, []int{1, 227, 453}, []int{got.Boxes[0].X, got.Boxes[1].X, got.Boxes[2].X})
	assert.Equal(t, []Arrow{
		{Path: "M171 24C199 24 199 24 227 24"},
		{Path: "M171 24C199 24 199 54 227 54H397C425 54 425 24 453 24"},
		{Path: "M397 24C425 24 425 24 453 24", CrossesServers: true},
	}, got.Arrows)
}

func TestColumnsAreLimitedInACycle(t *testing.T) {
	assert.Equal(t, []int{1, 1}, assignColumns(2, []dependency{{from: 0, to: 1}, {from: 1, to: 0}}))
}

func TestCriticalPathFollowsTheLastDependencyAcrossServers(t *testing.T) {
	var critical []string
	for _, bar := range New(render.Status{}, appliedCluster(), serverStates(), at(50)).Timeline.Bars {
		if bar.Critical {
			critical = append(critical, bar.Server+"/"+bar.Task)
		}
	}

	assert.Equal(t, []string{"db/os", "db/pg", "web/app"}, critical)
}

func TestTimelineShowsTheLastRunAndEndsOpenAttemptsNow(t *testing.T) {
	states := serverStates()
	app := &states[1].Entries[1]
	app.Run = 8
	app.Last.EndedAt = time.Time{}

	got := New(render.Status{}, appliedCluster(), states, at(50)).Timeline

	assert.Equal(t, 8, got.Run)
	require.Len(t, got.Bars, 1)
	assert.Equal(t, "20s", got.Bars[0].Took.String())
}

func TestTimelineKeepsTheCriticalPathBeyondItsLimit(t *testing.T) {
	applied := &desired.Cluster{Tasks: []desired.Task{{Name: "os"}}}
	var ledgers []ledger.Ledger
	for i := range maxBars + 3 {
		applied.Servers = append(applied.Servers, desired.Server{Tasks: []int{0}})
		ledgers = append(ledgers, ledger.Ledger{Entries: []ledger.Entry{attempted("os", ledger.Completed, i, i+1)}})
	}

	got := newTimeline(applied, ledgers, at(0))

	assert.Equal(t, 2, got.Omitted)
	assert.True(t, got.Bars[maxBars].Critical)
}
