package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/watch"
)

// Result is the result of every command that follows a run to its end.
type Result struct {
	Cluster string `json:"cluster"`
	protocol.RunResult
	Servers []Server `json:"servers"`
	// SpecEdits say how the spec must change after servers have been removed.
	SpecEdits []string `json:"spec_edits,omitempty"`
	// ImageID is set if the run has built an image.
	ImageID int64 `json:"image_id,omitempty"`
}

// NewResult takes the last view of a run.
func NewResult(view watch.View) Result {
	result := Result{Cluster: view.Cluster, RunResult: view.Run.RunResult, Servers: []Server{}}
	for _, state := range view.Servers {
		server := newServer(state)
		server.setTaskResults(state.Job)
		server.awaitsReplacement = state.HetznerID != 0 && state.HetznerID == state.Job.Changes.ReplaceID
		result.Servers = append(result.Servers, server)
		if state.Job.ImageID != 0 {
			result.ImageID = state.Job.ImageID
		}
	}
	return result
}

// NotReplaced takes the servers that the run was to replace, and returns those that still have their old machine.
func (r Result) NotReplaced(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(r.Servers, func(s Server) bool { return s.Name == name && !s.awaitsReplacement })
	})
}

// setTaskResults records what a job did about each task that it had an operation for.
func (s *Server) setTaskResults(job *protocol.Job) {
	for i, step := range job.Steps {
		index := slices.IndexFunc(s.Tasks, func(task Task) bool { return task.Task == step.Task })
		if index >= 0 && step.Operation != "" {
			s.Tasks[index].Result = job.Statuses[i]
			s.Tasks[index].ResultReason = job.StepStates[i].Reason
		}
	}
}

// Write prints each failure with the end of its log, and then the totals.
func (r Result) Write(out io.Writer) {
	for _, server := range r.Servers {
		server.writeProblems(out, r.Operation)
	}
	r.writeOtherFailures(out)
	writePublicationProblems(out, r.Publication)
	writeManifestTotals(out, r.Deployment)
	writeConvergence(out, r.Convergence)

	r.writeEnding(out)

	if r.ImageID != 0 {
		fmt.Fprintf(out, "The image has the ID %d.\n", r.ImageID)
	}
	if r.Leftovers != nil {
		writeLeftovers(out, r.Leftovers)
	}
	writeEach(out, "Edit the spec: ", r.SpecEdits)
}

func (r Result) writeEnding(out io.Writer) {
	run := r.Run
	end := describeEnd(run.State)
	// The error of a cancelled run only says who has cancelled it.
	if run.State == cluster.Cancelled && strings.HasPrefix(run.Error, "cancelled by ") {
		end = "was " + run.Error
		run.Error = ""
	}

	took := text.Duration(run.EndedAt.Sub(run.StartedAt))
	ending := fmt.Sprintf("Run %d, %s of %s, %s after %s", run.Number, run.Title(), r.Cluster, end, took)
	fmt.Fprintln(out, joinNonEmpty(": ", ending, RunSummary(run))+".")
}

// writeOtherFailures prints the run's own record of a failure, for a server whose finished job is not in the result.
func (r Result) writeOtherFailures(out io.Writer) {
	for _, failure := range r.Failures {
		isShown := slices.ContainsFunc(r.Servers, func(s Server) bool { return s.Name == failure.Server && s.isJobDone })
		if !isShown {
			fmt.Fprintf(out, "%s: %s\n", failure.Server, failure.Reason)
		}
	}
}

func describeEnd(state cluster.RunState) string {
	if state == cluster.Cancelled || state == cluster.Terminated {
		return "was " + string(state)
	}
	return string(state)
}

func (s Server) writeProblems(out io.Writer, operation cluster.Operation) {
	if s.Error != "" {
		fmt.Fprintf(out, "%s: %s\n", s.Name, s.Error)
	}

	var notRun []string
	for _, task := range s.Tasks {
		if task.Result == dag.NotRun {
			notRun = append(notRun, task.Task)
		} else {
			s.writeTaskProblem(out, task, operation)
		}
	}
	// The server's own error already explains why tasks did not run.
	if len(notRun) > 0 && s.Error == "" {
		reason := cmp.Or(s.stopReason, "the run ended first")
		fmt.Fprintf(out, "%s: %s did not run: %s\n", s.Name, text.List(notRun), reason)
	}
}

// writeTaskProblem prints nothing for a task that is in order. ResultReason is set if no attempt explains the result.
func (s Server) writeTaskProblem(out io.Writer, task Task, operation cluster.Operation) {
	switch {
	case task.Result == dag.Failed && task.ResultReason != "":
		fmt.Fprintf(out, "%s: %s failed: %s\n", s.Name, task.Task, task.ResultReason)
	case task.Result == dag.Failed:
		s.writeFailedAttempt(out, task, operation)
	case task.Result == dag.Unknown && task.ResultReason != "":
		fmt.Fprintf(out, "%s: %s is unknown: %s\n", s.Name, task.Task, task.ResultReason)
	case task.Result == dag.Unknown:
		fmt.Fprintf(out, "%s: the outcome of %s is unknown: %s\n", s.Name, task.attemptTitle(), task.Last.Reason)
		fmt.Fprintln(out, "    The next run reads it from the host.")
	case task.Result == dag.Blocked:
		fmt.Fprintf(out, "%s: %s is blocked: %s\n", s.Name, task.Task, task.ResultReason)
	case task.Result == dag.Outdated && task.ResultReason != "":
		fmt.Fprintf(out, "%s: %s is outdated: %s\n", s.Name, task.Task, task.ResultReason)
	case task.Result == dag.Outdated:
		fmt.Fprintf(out, "%s: %s is outdated, and was left as it is\n", s.Name, task.Task)
	case task.Dropped && operation == cluster.Apply:
		fmt.Fprintf(out, "%s: %s has left the spec, and stays installed; remove it with: slipway task delete %s --force\n",
			s.Name, task.Task, task.Task)
	}
}

func (s Server) writeFailedAttempt(out io.Writer, task Task, operation cluster.Operation) {
	last := task.Last
	fmt.Fprintf(out, "%s: %s failed in attempt %d: %s\n", s.Name, task.attemptTitle(), last.Number, last.Reason)
	for line := range strings.Lines(last.LogTail) {
		fmt.Fprintf(out, "    | %s\n", strings.TrimSuffix(line, "\n"))
	}
	// The server of an image build has been deleted by now, and its logs with it.
	if last.LogTail != "" && operation != cluster.BuildImage {
		fmt.Fprintf(out, "    The whole log: slipway logs %s --server %s\n", task.Task, s.Name)
	}
}

// attemptTitle names the task and, unless it was an install, the operation of its last attempt.
func (t Task) attemptTitle() string {
	if t.Last.Operation == op.Install {
		return t.Task
	}
	return string(t.Last.Operation) + " of " + t.Task
}

func writeLeftovers(out io.Writer, leftovers *changeset.Leftovers) {
	if leftovers.Count == 0 {
		fmt.Fprintln(out, "No resource of this cluster costs money any more.")
		return
	}

	fmt.Fprintf(out, "Still costing money, %s %s a month:\n", leftovers.Monthly, leftovers.Currency)
	writeBilledResources(out, leftovers.Items)
	hidden := leftovers.Count - len(leftovers.Items)
	if hidden > 0 {
		fmt.Fprintf(out, "  and %d more\n", hidden)
	}
}

// RunSummary returns a run's error and totals in one line.
func RunSummary(run cluster.Run) string {
	if run.Totals.Servers == 0 {
		return run.Error
	}

	tasks := describeTaskTotals(run.Totals)
	if tasks != "" {
		tasks = "tasks: " + tasks
	}
	return joinNonEmpty("; ", run.Error, describeServerTotals(run), tasks)
}

// describeServerTotals leaves out the bare number of servers for a run that has not succeeded, whose error has it.
func describeServerTotals(run cluster.Run) string {
	totals := run.Totals
	servers := text.Count(totals.Servers, "server")
	changes := joinNonEmpty(", ", labelledCount(totals.Created, "created"), labelledCount(totals.Removed, "removed"))
	switch {
	case changes != "":
		return servers + " (" + changes + ")"
	case run.State == cluster.Succeeded:
		return servers
	default:
		return ""
	}
}

func describeTaskTotals(totals cluster.Totals) string {
	return joinNonEmpty(", ",
		labelledCount(totals.Completed, "completed"),
		labelledCount(totals.Skipped, "skipped"),
		labelledCount(totals.Outdated, "outdated"),
		labelledCount(totals.Failed, "failed"),
		labelledCount(totals.Blocked, "blocked"),
		labelledCount(totals.Unknown, "unknown"),
		labelledCount(totals.NotRun, "not run"),
	)
}
