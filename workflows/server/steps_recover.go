package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// hasHostToRecover is false for an excluded server, and for a Hetzner server for which the plan found no machine.
func (j *job) hasHostToRecover() bool {
	if j.progress.Excluded {
		return false
	}
	return !j.env.IsHetzner() || j.progress.Changes.AdoptID != 0
}

// recoverMachine reads a recovered machine's addresses, and records its volumes.
func (j *job) recoverMachine(ctx workflow.Context) error {
	// The volumes are recorded even if the machine is off or cannot be observed, so that the state knows of them.
	observeErr := j.machine.ObserveForAdoption(ctx)
	if err := j.attachments.AttachVolumes(ctx); err != nil {
		j.state.NeedsRecovery = true
		return err
	}
	if observeErr != nil {
		j.state.NeedsRecovery = true
		return observeErr
	}

	j.machine.AssumeSpecLabels()
	return nil
}

// rebuildLedger reads the markers on the host, and sets each task's state from them.
func (j *job) rebuildLedger(ctx workflow.Context) error {
	j.state.NeedsRecovery = true
	markers, err := j.host.ReadMarkers(ctx)
	if err != nil {
		j.recordLostContact()
		return failure.Permanent.Errorf("%s; run slipway state recover again once that is fixed", failure.Message(err))
	}

	j.tasks.Markers.RebuildLedger(ctx, markers)
	j.state.InService = slices.ContainsFunc(j.state.Entries, ledger.Entry.HasRun)
	j.host.AssumeTeamKeys()
	return nil
}

// markRecovered lets applies work on the server again.
func (j *job) markRecovered(workflow.Context) error {
	j.state.NeedsRecovery = false
	j.state.SetupIncomplete = false
	return nil
}

// failUnrecovered refuses to work on a server whose ledger a recovery has not rebuilt.
func failUnrecovered(workflow.Context) error {
	return failure.Permanent.Errorf("what the server has installed is unknown; run slipway state recover first")
}
