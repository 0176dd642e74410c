package server

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// adopt labels a server only once it has let Slipway in, so that a wrong name or key leaves it as it was.
func (j *job) adopt(ctx workflow.Context) error {
	j.onlyTrackTasks(ctx)
	if j.Excluded {
		return nil
	}
	if j.server.Host.Hetzner == nil {
		return j.connect(ctx)
	}
	seen, err := j.takeMachine(ctx)
	if err == nil {
		err = j.connect(ctx)
	}
	if err != nil {
		if seen.Server.ID != 0 && !j.Run.Owner.Owns(seen.Server.Labels) && !j.dismissed {
			j.forgetMachine()
		}
		return err
	}
	j.Prepared, j.server.InService = true, true
	if err := j.reconcile(ctx, seen.Server); err != nil {
		return err
	}
	j.server.LogServerEvent(fmt.Sprintf("adopted %s with ID %d", seen.Server.Name, seen.Server.ID), j.cause(ctx))
	return j.attachVolumes(ctx)
}

// recover rebuilds the ledger from the host's markers. Until they have been read, no apply touches the server.
func (j *job) recover(ctx workflow.Context) error {
	m, inCloud := &j.server.Machine, j.server.Host.Hetzner != nil
	j.onlyTrackTasks(ctx)
	if j.Excluded || inCloud && j.Changes.AdoptID == 0 {
		return nil
	}
	if inCloud {
		_, err := j.takeMachine(ctx)
		if err := cmp.Or(j.attachVolumes(ctx), err); err != nil {
			m.NeedsRecovery = true
			return err
		}
		m.CloudLabels = j.server.Host.Labels
	}
	m.NeedsRecovery = true
	if err := j.readMarkers(ctx); err != nil {
		j.noteLostContact()
		return failure.Permanent.Errorf("%s; run slipway state recover again once that is mended", failure.Message(err))
	}
	m.InService = slices.ContainsFunc(j.server.Entries, ledger.Entry.HasRun)
	m.HasTeamKeys = m.HasTeamKeys || j.server.Host.SSH.AuthorizedKeys != ""
	if err := j.connect(ctx); err != nil {
		return err
	}
	m.NeedsRecovery, m.SetupIncomplete = false, false
	return nil
}

// onlyTrackTasks gives the ledger the spec's tasks, for a job that runs none of them.
func (j *job) onlyTrackTasks(ctx workflow.Context) {
	j.trackTasks(ctx)
	for i := range j.Steps {
		j.Steps[i].Operation, j.Statuses[i] = "", dag.Skipped
	}
}

func (j *job) takeMachine(ctx workflow.Context) (protocol.ServerObservation, error) {
	m := &j.server.Machine
	if m.ProviderID != j.Changes.AdoptID {
		j.forgetMachine()
		m.ProviderID, m.CloudName, m.SetupIncomplete = j.Changes.AdoptID, desired.HetznerName(j.server.Cluster, j.server.Name), false
	}
	seen, err := j.observe(ctx, j.cloudServer())
	if err == nil && seen.State != protocol.ProviderRunning {
		err = failure.Permanent.Errorf("server %d is %s at Hetzner; start it, and run this again", m.ProviderID, seen.State)
	}
	return seen, err
}

func (j *job) readMarkers(ctx workflow.Context) error {
	if err := j.awaitGateways(ctx); err != nil {
		return err
	}
	read := func(dir string) (ledger.HostMarkers, error) {
		query := protocol.MarkerQuery{Target: j.server.Target(), HashKey: j.Run.HashKey}
		query.Dir = dir
		return wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("read the markers on "+j.server.Name), protocol.ReadMarkers, query)
	}
	traces, err := read(cmp.Or(j.server.Dir, j.server.WantedDir()))
	former := j.server.Host.RenamedFrom
	if err == nil && !traces.Claimed && former != "" {
		dir := path.Join(path.Dir(j.server.WantedDir()), former)
		traces, err = read(dir)
		if traces.Claimed {
			j.server.Dir = dir
		}
	}
	if err != nil {
		return err
	}
	// A server with the cluster's labels and none of its files has a past that nothing tells of.
	blind := !traces.Claimed && j.server.Host.Hetzner != nil
	for _, step := range j.Steps {
		entry, own := j.server.Find(step.Task), traces
		former := cmp.Or(entry.MarkedAs, step.RenamedFrom)
		_, hasFormer := traces.Find(former)
		if hasFormer && j.VerifiesTasks && j.server.Find(former) == nil {
			entry.MarkedAs, own = former, traces.WithRename(former, step.Task)
		}
		j.server.Recover(step.Task, own, blind || step.Local && traces.Claimed, j.cause(ctx))
	}
	for _, trace := range traces.Tasks {
		renamed := slices.ContainsFunc(j.server.Entries, func(e ledger.Entry) bool { return ledger.SameTask(e.MarkedAs, trace.Task) })
		if trace.Content != "" && j.server.Find(trace.Task) == nil && !renamed {
			j.warn("task " + trace.Task + " is installed, but not in the spec; to have it in the ledger, put it back and recover again")
		}
	}
	j.warnOfUnknownInputs()
	return nil
}

// warnOfUnknownInputs names the completed tasks of which neither the host nor the ledger knows what they were given.
func (j *job) warnOfUnknownInputs() {
	var tasks []string
	for _, step := range j.Steps {
		entry := j.server.Entry(step.Task)
		unknown := step.HasInputs && entry.Inputs == "" || len(step.Reads) > 0 && entry.Facts == ""
		if j.VerifiesTasks && unknown && entry.State == ledger.Completed && !entry.Incomplete && !step.IgnoresChanges {
			tasks = append(tasks, step.Task)
		}
	}
	if len(tasks) > 0 {
		j.warn("the secrets, uploads and facts of " + text.List(tasks) + " are unknown, and taken to be the spec's; " +
			"where they may differ, run slipway task update TASK --server " + j.server.Name)
	}
}
