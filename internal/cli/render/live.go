package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// Terminal is a screen to draw on.
type Terminal struct {
	Out    io.Writer
	Size   func() (width, height int)
	Colour bool
}

type live struct {
	Terminal
	*narrator
	drawn int
}

// NewLiveProgress returns a progress display with a row for each server, redrawn in place. Failures
// and warnings are printed above the rows, where they stay.
func NewLiveProgress(terminal Terminal) Progress {
	return &live{Terminal: terminal, narrator: newNarrator()}
}

func (l *live) Show(view watch.View, now time.Time) {
	width, height := l.Size()
	var frame strings.Builder
	if l.drawn > 0 {
		frame.WriteString(ansi.CursorUp(l.drawn))
	}
	frame.WriteString("\r" + ansi.EraseScreenBelow)
	for _, told := range l.lines(view, now) {
		if !told.routine {
			frame.WriteString(l.format(told) + "\n")
		}
	}
	gates := gateRows(view.Run.Convergence)
	rows := append(l.rows(view, now, max(height-2-len(gates), 3)), gates...)
	for _, row := range rows {
		frame.WriteString(ansi.Truncate(row, width-1, "…") + "\n")
	}
	l.drawn = len(rows)
	fmt.Fprint(l.Out, frame.String())
}

// rows fits the view in room lines. If not all servers fit, those that need attention come first.
func (l *live) rows(view watch.View, now time.Time, room int) []string {
	heading := fmt.Sprintf("%s of %s: %s, %s", view.Run.Title(), view.Cluster, view.Run.Phase, text.Duration(now.Sub(view.Run.StartedAt).Truncate(time.Second)))
	reason := runWait(view)
	if reason != "" {
		heading += ", waiting for " + reason
	}
	rows, servers := []string{heading}, slices.Clone(view.Servers)
	if len(servers) >= room {
		slices.SortStableFunc(servers, func(a, b protocol.ServerState) int { return cmp.Compare(calm(a.Job), calm(b.Job)) })
		servers = servers[:room-2]
	}
	for _, server := range servers {
		mark, colour := symbol(server.Job, now)
		if l.Colour {
			mark = ansi.Style{}.ForegroundColor(colour).Styled(mark)
		}
		rows = append(rows, fmt.Sprintf("%s %-*s  %s%s", mark, l.width, server.Name, bar(server.Job), activity(server, now)))
	}
	hidden := len(view.Servers) - len(servers)
	if hidden > 0 {
		rows = append(rows, fmt.Sprintf("  and %d more; %d of %d have finished", hidden, view.Run.Totals.Servers, len(view.Servers)))
	}
	return rows
}

func calm(job *protocol.Job) int {
	switch {
	case job.Done && job.Totals().FailedServers > 0, slices.Contains(job.Statuses, dag.Paused):
		return 0
	case !job.Done:
		return 1
	}
	return 2
}

func symbol(job *protocol.Job, now time.Time) (string, ansi.BasicColor) {
	switch calm(job) {
	case 0:
		return "✗", ansi.Red
	case 1:
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		return string(frames[now.UnixMilli()/200%int64(len(frames))]), ansi.Cyan
	}
	return "✓", ansi.Green
}

func bar(job *protocol.Job) string {
	const cells = 10
	totals := job.Totals()
	done := totals.Completed + totals.Skipped + totals.Outdated
	all := done + totals.Failed + totals.Blocked + totals.Unknown + totals.NotRun
	if all == 0 {
		return ""
	}
	filled := done * cells / all
	return fmt.Sprintf("%s%s %d/%d  ", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), done, all)
}

func activity(server protocol.ServerState, now time.Time) string {
	job := server.Job
	var active []string
	var lastEnd time.Time
	for i, step := range job.Steps {
		entry := server.Entry(step.Task)
		if job.Statuses[i] == dag.Active && entry.HasOpenAttempt() {
			active = append(active, fmt.Sprintf("%s (%s)", step.Task, text.Duration(now.Sub(entry.Last.StartedAt).Truncate(time.Second))))
		} else if job.Statuses[i] == dag.Skipped && entry.EndedAt.After(lastEnd) {
			lastEnd = entry.EndedAt
		}
	}
	totals := job.Totals()
	switch {
	case job.Done && job.Error != "":
		return job.Error
	case job.Done && server.Removed:
		return "removed"
	case job.Done && totals.Skipped == len(job.Steps) && !lastEnd.IsZero():
		return "skipped, completed " + Timestamp(lastEnd)
	case job.Done:
		return cmp.Or(taskCounts(totals), "ready")
	case job.WaitingFor != "":
		active = append(active, "waiting for "+job.WaitingFor)
	}
	return cmp.Or(strings.Join(active, ", "), "working")
}
