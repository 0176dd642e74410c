package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// Result is how a run ended. Its JSON is what scripts get.
type Result struct {
	Cluster string `json:"cluster"`
	protocol.RunResult
	Servers []Server `json:"servers"`
	// SpecEdits say how the spec must change after servers have been removed.
	SpecEdits []string `json:"spec_edits,omitempty"`
	// ImageID is that of the image that the run has built.
	ImageID int64 `json:"image_id,omitempty"`
}

// NewResult returns the result in a run's last view.
func NewResult(view watch.View) Result {
	result := Result{Cluster: view.Cluster, RunResult: view.Run.RunResult, Servers: []Server{}}
	for _, state := range view.Servers {
		server := newServer(state)
		for i, step := range state.Job.Steps {
			task := slices.IndexFunc(server.Tasks, func(t Task) bool { return t.Task == step.Task })
			if task >= 0 && step.Operation != "" {
				server.Tasks[task].Result, server.Tasks[task].ResultReason = state.Job.Statuses[i], state.Job.StepStates[i].Reason
			}
		}
		server.stopped, result.ImageID = state.Job.StopReason, cmp.Or(state.Job.ImageID, result.ImageID)
		result.Servers = append(result.Servers, server)
	}
	return result
}

// Write shows each failure with the end of its log, and then the totals.
func (r Result) Write(out io.Writer) {
	for _, server := range r.Servers {
		server.writeFailures(out, r.Operation)
	}
	for _, failure := range r.Failures {
		if !slices.ContainsFunc(r.Servers, func(s Server) bool { return s.Name == failure.Server && s.finished }) {
			fmt.Fprintf(out, "%s: %s\n", failure.Server, failure.Reason)
		}
	}
	writeTroubles(out, r.Publication)
	writeEach(out, "Unknown: ", r.Unknown)
	writeDelivery(out, r.Deployment)
	writeConvergence(out, r.Convergence)
	fmt.Fprintf(out, "Run %d, %s of %s, %s after %s", r.Number, r.Title(), r.Cluster, ending(r.State), text.Duration(r.EndedAt.Sub(r.StartedAt)))
	summary := RunSummary(r.Run)
	if summary != "" {
		fmt.Fprintf(out, ": %s", summary)
	}
	fmt.Fprintln(out, ".")
	if r.ImageID != 0 {
		fmt.Fprintf(out, "The image has the ID %d.\n", r.ImageID)
	}
	writeRemains(out, r.Leftovers)
	writeEach(out, "Edit the spec: ", r.SpecEdits)
}

func ending(state cluster.RunState) string {
	if state == cluster.Cancelled || state == cluster.Terminated {
		return "was " + string(state)
	}
	return string(state)
}

func (s Server) writeFailures(out io.Writer, operation cluster.Operation) {
	if s.Error != "" {
		fmt.Fprintf(out, "%s: %s\n", s.Name, s.Error)
	}
	var notRun []string
	for _, task := range s.Tasks {
		last := task.Last
		switch {
		case task.Result == dag.Failed && task.ResultReason != "":
			fmt.Fprintf(out, "%s: %s failed: %s\n", s.Name, task.Task, task.ResultReason)
		case task.Result == dag.Failed:
			fmt.Fprintf(out, "%s: %s failed in attempt %d: %s\n", s.Name, task.title(), last.Number, last.Reason)
			for line := range strings.Lines(last.LogTail) {
				fmt.Fprintf(out, "    | %s\n", strings.TrimSuffix(line, "\n"))
			}
			if last.LogTail != "" && operation != cluster.BuildImage {
				fmt.Fprintf(out, "    The whole log: slipway logs %s --server %s\n", task.Task, s.Name)
			}
		case task.Result == dag.Unknown && task.ResultReason != "":
			fmt.Fprintf(out, "%s: %s is unknown: %s\n", s.Name, task.Task, task.ResultReason)
		case task.Result == dag.Unknown:
			fmt.Fprintf(out, "%s: the outcome of %s is unknown: %s\n    The next run reads it from the host.\n", s.Name, task.title(), last.Reason)
		case task.Result == dag.Blocked:
			fmt.Fprintf(out, "%s: %s is blocked: %s\n", s.Name, task.Task, task.ResultReason)
		case task.Result == dag.Outdated && task.ResultReason != "":
			fmt.Fprintf(out, "%s: %s is outdated: %s\n", s.Name, task.Task, task.ResultReason)
		case task.Result == dag.Outdated:
			fmt.Fprintf(out, "%s: %s is outdated, and was left as it is\n", s.Name, task.Task)
		case task.Result == dag.NotRun:
			notRun = append(notRun, task.Task)
		case task.Dropped && operation == cluster.Apply:
			fmt.Fprintf(out, "%s: %s has left the spec, and stays installed; remove it with: slipway task delete %[2]s --force\n", s.Name, task.Task)
		}
	}
	if len(notRun) > 0 && s.Error == "" {
		fmt.Fprintf(out, "%s: %s did not run: %s\n", s.Name, text.List(notRun), cmp.Or(s.stopped, "the run ended first"))
	}
}

// title names the task and, unless that is an install, its last operation.
func (t Task) title() string {
	if t.Last.Operation == op.Install {
		return t.Task
	}
	return string(t.Last.Operation) + " of " + t.Task
}

// RunSummary is a run's error and totals, in a line.
func RunSummary(run cluster.Run) string {
	parts := []string{run.Error}
	totals := run.Totals
	if totals.Servers > 0 {
		servers := counts([]int{totals.Created, totals.Removed}, "created", "removed")
		if servers != "" {
			servers = " (" + servers + ")"
		}
		if run.State == cluster.Succeeded || servers != "" {
			parts = append(parts, text.Count(totals.Servers, "server")+servers)
		}
		tasks := taskCounts(totals)
		if tasks != "" {
			parts = append(parts, "tasks: "+tasks)
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func taskCounts(t cluster.Totals) string {
	return counts([]int{t.Completed, t.Skipped, t.Outdated, t.Failed, t.Blocked, t.Unknown, t.NotRun}, "completed", "skipped", "outdated", "failed", "blocked", "unknown", "not run")
}

func counts(numbers []int, labels ...string) string {
	var parts []string
	for i, number := range numbers {
		if number > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", number, labels[i]))
		}
	}
	return strings.Join(parts, ", ")
}
