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
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

const (
	// spareRows stay free, so that drawing the rows does not scroll the first of them off the screen.
	spareRows = 2
	// minRunRows is room for the heading, one server, and the count of the others.
	minRunRows = 3

	progressBarCells   = 10
	spinnerFrameMillis = 200
)

// Terminal is a screen to draw on.
type Terminal struct {
	Out    io.Writer
	Size   func() (width, height int)
	Colour bool
}

// NewLiveProgress returns a Progress with a row for each server, which is redrawn in place.
// Failures and warnings are printed above the rows, where they stay.
func NewLiveProgress(terminal Terminal) Progress {
	return &liveProgress{terminal: terminal, log: newRunLog()}
}

type liveProgress struct {
	terminal Terminal
	log      *runLog
	// drawnRows is how many rows the previous frame has left to be erased.
	drawnRows int
}

func (p *liveProgress) Show(view watch.View, now time.Time) {
	// The frame is written in one call, so that it does not flicker.
	var frame strings.Builder
	if p.drawnRows > 0 {
		frame.WriteString(ansi.CursorUp(p.drawnRows))
	}
	frame.WriteString("\r" + ansi.EraseScreenBelow)

	for _, line := range p.log.newLines(view, now) {
		if !line.isRoutine {
			frame.WriteString(p.log.format(line) + "\n")
		}
	}

	width, height := p.terminal.Size()
	gates := gateRows(view.Run.Convergence)
	maxRunRows := max(height-spareRows-len(gates), minRunRows)
	rows := append(p.runRows(view, now, maxRunRows), gates...)
	for _, row := range rows {
		// A row that wrapped would make the count of drawn rows wrong.
		frame.WriteString(fitRow(row, width-1) + "\n")
	}

	p.drawnRows = len(rows)
	fmt.Fprint(p.terminal.Out, frame.String())
}

// fitRow cuts the middle out of a row that is too wide, since a message ends with its reason.
func fitRow(row string, width int) string {
	rowWidth := ansi.StringWidth(row)
	if rowWidth <= width {
		return row
	}
	// One column is for the ellipsis, and one for a wide character at the cut.
	endWidth := width / 3
	return ansi.Truncate(row, width-endWidth-2, "") + ansi.TruncateLeft(row, rowWidth-endWidth, "…")
}

// runRows returns a heading and a row for each server. If not all servers fit, those that need attention come first.
func (p *liveProgress) runRows(view watch.View, now time.Time, maxRows int) []string {
	run := view.Run
	heading := fmt.Sprintf("%s of %s: %s, %s", run.Title(), view.Cluster, run.Phase, elapsed(run.StartedAt, now))
	reason := runWaitReason(view)
	if reason != "" {
		heading += ", waiting for " + reason
	}

	shown := view.Servers
	if 1+len(shown) > maxRows {
		shown = slices.Clone(shown)
		slices.SortStableFunc(shown, func(a, b protocol.ServerState) int {
			return cmp.Compare(jobStateOf(a.Job), jobStateOf(b.Job))
		})
		shown = shown[:maxRows-2] // The heading and the count of the others take a row each.
	}

	rows := []string{heading}
	for _, server := range shown {
		rows = append(rows, p.serverRow(server, now))
	}
	hidden := len(view.Servers) - len(shown)
	if hidden > 0 {
		finished := run.Totals.Servers
		rows = append(rows, fmt.Sprintf("  and %d more; %d of %d have finished", hidden, finished, len(view.Servers)))
	}
	return rows
}

func (p *liveProgress) serverRow(server protocol.ServerState, now time.Time) string {
	symbol, colour := jobStateOf(server.Job).symbol(now)
	if p.terminal.Colour {
		symbol = ansi.Style{}.ForegroundColor(colour).Styled(symbol)
	}

	var description string
	if server.Job.Done {
		description = describeEndedJob(server)
	} else {
		description = describeOpenJob(server, now)
	}
	return fmt.Sprintf("%s %-*s  %s%s", symbol, p.log.subjectWidth, server.Name, progressBar(server.Job), description)
}

// jobState orders servers by how much they need to be seen.
type jobState int

const (
	jobNeedsAttention jobState = iota
	jobWorking
	jobSucceeded
)

func jobStateOf(job *protocol.Job) jobState {
	hasFailed := job.Done && job.Totals().FailedServers > 0
	switch {
	case hasFailed || slices.Contains(job.Statuses, dag.Paused):
		return jobNeedsAttention
	case !job.Done:
		return jobWorking
	default:
		return jobSucceeded
	}
}

func (s jobState) symbol(now time.Time) (string, ansi.BasicColor) {
	switch s {
	case jobNeedsAttention:
		return "✗", ansi.Red
	case jobWorking:
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		frame := now.UnixMilli() / spinnerFrameMillis % int64(len(frames))
		return string(frames[frame]), ansi.Cyan
	default:
		return "✓", ansi.Green
	}
}

// progressBar returns "" for a job that has no tasks.
func progressBar(job *protocol.Job) string {
	totals := job.Totals()
	done := totals.Completed + totals.Skipped + totals.Outdated
	all := done + totals.Failed + totals.Blocked + totals.Unknown + totals.NotRun
	if all == 0 {
		return ""
	}

	filled := done * progressBarCells / all
	cells := strings.Repeat("█", filled) + strings.Repeat("░", progressBarCells-filled)
	return fmt.Sprintf("%s %d/%d  ", cells, done, all)
}

func describeOpenJob(server protocol.ServerState, now time.Time) string {
	job := server.Job
	var parts []string
	for i, step := range job.Steps {
		entry := server.Entry(step.Task)
		if job.Statuses[i] == dag.Active && entry.HasOpenAttempt() {
			parts = append(parts, fmt.Sprintf("%s (%s)", step.Task, elapsed(entry.Last.StartedAt, now)))
		}
	}
	if job.WaitingFor != "" {
		parts = append(parts, "waiting for "+job.WaitingFor)
	}

	if len(parts) == 0 {
		return "working"
	}
	return strings.Join(parts, ", ")
}

func describeEndedJob(server protocol.ServerState) string {
	job := server.Job
	var lastCompletedAt time.Time
	for _, step := range job.Steps {
		endedAt := server.Entry(step.Task).EndedAt
		if endedAt.After(lastCompletedAt) {
			lastCompletedAt = endedAt
		}
	}

	totals := job.Totals()
	switch {
	case job.Error != "":
		return job.Error
	case server.Removed:
		return "removed"
	case totals.Skipped == len(job.Steps) && !lastCompletedAt.IsZero():
		return "skipped, completed " + Timestamp(lastCompletedAt)
	default:
		return cmp.Or(describeTaskTotals(totals), "ready")
	}
}

// gateRows returns a row for each gate. The report may be nil.
func gateRows(report *converge.Report) []string {
	if report == nil {
		return nil
	}

	symbols := map[converge.State]string{
		converge.Pending: "·",
		converge.Running: "…",
		converge.Passed:  "✓",
		converge.Failed:  "✗",
	}
	var rows []string
	for _, gate := range report.Steps() {
		rows = append(rows, fmt.Sprintf("%s %-9s  %s", symbols[gate.State], gate.Name, describeGate(gate)))
	}
	return rows
}

func elapsed(since, now time.Time) text.Duration {
	return text.Duration(now.Sub(since).Truncate(time.Second))
}
