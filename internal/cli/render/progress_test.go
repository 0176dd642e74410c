package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestPlainProgressPrintsEachThingOnce(t *testing.T) {
	var out strings.Builder
	progress := NewPlainProgress(&out)
	web := serverWithJob("web", false)
	web.Events = []ledger.Event{{Cause: ledger.Cause{Time: at(2)}, Kind: ledger.EventStarted, Task: "os"}}
	web.Job.Warnings = []string{"the disk is nearly full"}
	web.Job.WaitingFor = "SSH"
	view := viewOf(web)
	view.Run.Notes = []string{"created network shop"}

	progress.Show(view, at(5))
	view.Servers[0].Events = nil
	progress.Show(view, at(6))
	web.Job.WaitingFor = "pg on db"
	view.PollError = errors.New("no answer")
	progress.Show(view, at(7))

	assert.Equal(t, `
03:04:00       created network shop
03:04:02  web  os: started
03:04:05  web  warning: the disk is nearly full
03:04:05  web  waiting for SSH
03:04:07       waiting for Temporal: no answer
03:04:07  web  waiting for pg on db
`, "\n"+out.String())
}

func TestWaitingGateIsReportedOnChangeOrEvery30Seconds(t *testing.T) {
	log := newGateLog()
	gate := converge.Gate{Name: converge.IngressGate, State: converge.Running, Deadline: at(7 * 60)}
	report := &converge.Report{Gates: []converge.Gate{gate}}

	var messages []string
	for second := range 80 {
		report.Gates[0].Reason = "status 502"
		if second >= 40 {
			report.Gates[0].Reason = "status 503"
		}
		report.SetTimeLeft(at(second))
		for _, line := range log.newLines(report, at(second)) {
			messages = append(messages, line.message)
		}
	}

	assert.Equal(t, []string{
		"running, 7m left: status 502",
		"running, 6m30s left: status 502",
		"running, 6m20s left: status 503",
		"running, 5m50s left: status 503",
	}, messages)
}

func liveScreen(height int) (Progress, *strings.Builder) {
	var out strings.Builder
	return NewLiveProgress(Terminal{Out: &out, Size: func() (int, int) { return 60, height }}), &out
}

func TestLiveProgressRedrawsItsRowsAndKeepsProblemsAbove(t *testing.T) {
	progress, out := liveScreen(24)
	running := ledger.Entry{Task: "app", Last: ledger.Attempt{State: ledger.Running, StartedAt: at(2)}}
	web := serverWithJob("web", false,
		taskInJob{entry: ledger.Entry{Task: "os"}, status: dag.Skipped},
		taskInJob{entry: running, status: dag.Active},
	)
	db := serverWithJob("db", true)
	db.Job.Error = strings.Repeat("x", 70) + ": the reason"
	view := viewOf(web, db)
	view.Run.Phase = "servers"

	progress.Show(view, at(10))
	first := out.String()
	out.Reset()
	progress.Show(view, at(10))

	assert.Contains(t, first, "db   error: "+db.Job.Error+"\n")
	assert.NotContains(t, first, "skipped", "routine lines are left to the rows")
	assert.Equal(t, ansi.CursorUp(3)+"\r"+ansi.EraseScreenBelow+
		"apply of shop: servers, 10s\n"+
		"⠋ web  █████░░░░░ 1/2  app (8s)\n"+
		"✗ db   "+strings.Repeat("x", 31)+"…xxxxxxx: the reason\n", out.String())
}

func TestLiveProgressShowsFailedServersFirstIfNotAllFit(t *testing.T) {
	progress, out := liveScreen(6)
	failed := serverWithJob("d", true, taskInJob{entry: ledger.Entry{Task: "os"}, status: dag.Failed})
	view := viewOf(serverWithJob("a", true), serverWithJob("b", true), serverWithJob("c", false), failed)
	view.Run.Totals.Servers = 3

	progress.Show(view, at(0))

	_, rows, _ := strings.Cut(out.String(), "\n")
	assert.Equal(t, "✗ d  ░░░░░░░░░░ 0/1  1 failed\n⠋ c  working\n  and 2 more; 3 of 4 have finished\n", rows)
	assert.Equal(t, "a", view.Servers[0].Name, "the view must not be reordered")
}
