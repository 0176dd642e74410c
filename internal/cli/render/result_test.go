package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// taskInJob is a ledger entry and what a job has made of its install.
type taskInJob struct {
	entry  ledger.Entry
	status dag.Status
	reason string
}

func serverWithJob(name string, isDone bool, tasks ...taskInJob) protocol.ServerState {
	job := &protocol.Job{Done: isDone}
	server := protocol.ServerState{Name: name, Job: job}
	for _, task := range tasks {
		server.Entries = append(server.Entries, task.entry)
		job.Steps = append(job.Steps, dag.Step{Task: task.entry.Task, Work: dag.Work{Operation: op.Install}})
		job.Statuses = append(job.Statuses, task.status)
		job.StepStates = append(job.StepStates, protocol.StepState{Reason: task.reason})
	}
	return server
}

func viewOf(servers ...protocol.ServerState) watch.View {
	view := watch.View{Cluster: "shop", Servers: servers}
	view.Run.Run = cluster.Run{Number: 3, Operation: cluster.Apply, StartedAt: at(0)}
	return view
}

func TestResultExplainsEachTaskThatIsNotInOrder(t *testing.T) {
	failed := ledger.Attempt{Number: 2, Operation: op.Update, Reason: "exit status 7", LogTail: "one\ntwo\n"}
	lost := ledger.Attempt{Operation: op.Install, Reason: "connection lost"}
	web := serverWithJob("web", true,
		taskInJob{entry: ledger.Entry{Task: "os"}, status: dag.Skipped},
		taskInJob{entry: ledger.Entry{Task: "app", Last: failed}, status: dag.Failed},
		taskInJob{entry: ledger.Entry{Task: "tls"}, status: dag.Failed, reason: "no such secret"},
		taskInJob{entry: ledger.Entry{Task: "pg", Last: lost}, status: dag.Unknown},
		taskInJob{entry: ledger.Entry{Task: "cron"}, status: dag.Blocked, reason: "needs app"},
		taskInJob{entry: ledger.Entry{Task: "ntp"}, status: dag.Outdated},
		taskInJob{entry: ledger.Entry{Task: "logs"}, status: dag.NotRun},
	)
	web.Entries = append(web.Entries, ledger.Entry{Task: "old", Dropped: true})
	web.Job.StopReason = "app failed"
	view := viewOf(web)
	view.Run.State = cluster.Failed
	view.Run.EndedAt = at(30)
	view.Run.Error = "2 of 2 servers failed"
	view.Run.Totals = cluster.Totals{Servers: 2, Skipped: 1, Failed: 2}
	view.Run.Failures = []protocol.ServerFailure{
		{Server: "web", Reason: "shown above"},
		{Server: "db", Reason: "no route"},
	}

	assertOutput(t, `
web: update of app failed in attempt 2: exit status 7
    | one
    | two
    The whole log: slipway logs app --server web
web: tls failed: no such secret
web: the outcome of pg is unknown: connection lost
    The next run reads it from the host.
web: cron is blocked: needs app
web: ntp is outdated, and was left as it is
web: old has left the spec, and stays installed; remove it with: slipway task delete old --force
web: logs did not run: app failed
db: no route
Run 3, apply of shop, failed after 30s: 2 of 2 servers failed; tasks: 1 skipped, 2 failed.
`, NewResult(view))
}

func TestResultOfADestroySaysWhatStillCostsMoney(t *testing.T) {
	view := viewOf()
	view.Run.Operation = cluster.Destroy
	view.Run.State = cluster.Cancelled
	view.Run.EndedAt = at(5)
	const summary = "\nRun 3, destroy of shop, was cancelled after 5s.\n"

	// The leftovers are nil if the project could not be read.
	assertOutput(t, summary, NewResult(view))

	view.Run.Leftovers = &changeset.Leftovers{}
	assertOutput(t, summary+"No resource of this cluster costs money any more.\n", NewResult(view))

	view.Run.Leftovers = &changeset.Leftovers{
		Currency: "EUR",
		Monthly:  3 * euro,
		Count:    3,
		Items:    []changeset.BilledResource{{Kind: "volume", Name: "data", ID: 5, Monthly: euro}},
	}
	assertOutput(t, summary+`Still costing money, 3.00 EUR a month:
  volume data (ID 5), 1.00 a month
  and 2 more
`, NewResult(view))
}

func TestResultSaysOnceThatARunWasCancelled(t *testing.T) {
	view := viewOf()
	view.Run.State = cluster.Cancelled
	view.Run.Error = "cancelled by ada"
	view.Run.EndedAt = at(5)

	assertOutput(t, "\nRun 3, apply of shop, was cancelled by ada after 5s.\n", NewResult(view))
}

func TestWhatARecoveryCannotRestoreIsPrintedWithItsPlanOnly(t *testing.T) {
	unknown := []string{"outputs"}
	plan := Plan{Operation: cluster.Recover, ChangeSet: changeset.ChangeSet{Cluster: "shop", Unknown: unknown}}
	assertOutput(t, "\nNo changes to cluster shop.\nNot recovered: outputs\n", plan)

	view := viewOf()
	view.Run.Operation = cluster.Recover
	view.Run.State = cluster.Succeeded
	view.Run.EndedAt = at(5)
	view.Run.Unknown = unknown
	assertOutput(t, "\nRun 3, recover of shop, succeeded after 5s.\n", NewResult(view))
}

func TestRunSummary(t *testing.T) {
	for want, run := range map[string]cluster.Run{
		"":                              {State: cluster.Succeeded},
		"refused":                       {State: cluster.Failed, Error: "refused"},
		"2 servers; tasks: 4 completed": {State: cluster.Succeeded, Totals: cluster.Totals{Servers: 2, Completed: 4}},
		"broke; 2 servers (1 created, 1 removed)": {
			State: cluster.Failed, Error: "broke", Totals: cluster.Totals{Servers: 2, Created: 1, Removed: 1},
		},
	} {
		assert.Equal(t, want, RunSummary(run))
	}
}
