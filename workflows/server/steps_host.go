package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/server/host"
)

// connect makes sure that the host answers, is the right one and is this cluster's. It then writes any markers that
// the plan restores, and the team's authorized keys.
func (j *job) connect(ctx workflow.Context) error {
	err := runSteps(ctx, j.claimHost, j.rewriteMarkers, j.host.SyncTeamKeys)
	if err == nil || ctx.Err() != nil {
		return err
	}
	j.recordLostContact()
	return j.host.AddNextStep(err)
}

func (j *job) claimHost(ctx workflow.Context) error {
	isCompleted := func(entry ledger.Entry) bool { return entry.State == ledger.Completed }
	options := host.ConnectOptions{
		IsNewMachine:      j.machine.IsNew(),
		HasCompletedTasks: slices.ContainsFunc(j.state.Entries, isCompleted),
		HasOpenAttempt:    slices.ContainsFunc(j.state.Entries, ledger.Entry.HasOpenAttempt),
		OnReinstall:       j.startOverOnReinstalledHost,
	}
	if err := j.host.Connect(ctx, options); err != nil {
		return err
	}
	j.machine.SetState(protocol.ProviderRunning)
	return nil
}

func (j *job) startOverOnReinstalledHost(ctx workflow.Context) {
	j.state.InService = false
	j.logEvent(ctx, "it has been reinstalled, so its tasks run again")
	j.tasks.Planner.StartOver()
}

func (j *job) rewriteMarkers(ctx workflow.Context) error {
	return j.tasks.Markers.Rewrite(ctx, j.progress.Changes.RewriteMarkers)
}

// recordLostContact makes an existing host's state unknown, since SSH is the only way to observe one. The state of a
// Hetzner server comes from the API.
func (j *job) recordLostContact() {
	if !j.env.IsHetzner() {
		j.machine.SetState(protocol.ProviderUnknown)
	}
}

// setUpGuest does inside a Hetzner server what its volumes, addresses and image need, which completes the server's
// setup. The default route and the floating IPs come to the server only once it is configured to handle them.
func (j *job) setUpGuest(ctx workflow.Context) error {
	if j.env.IsHetzner() {
		err := runSteps(ctx,
			j.configureGuest,
			j.attachments.SetDefaultRoute,
			j.attachments.AssignFloatingIPs,
			j.tasks.Markers.WriteForImageTasks,
		)
		if err != nil {
			return err
		}
	}
	j.state.SetupIncomplete = false
	return nil
}

func (j *job) configureGuest(ctx workflow.Context) error {
	return j.host.ConfigureGuest(ctx, j.attachments.GuestConfig())
}

// addFloatingIPsToGuest makes the host answer at the addresses that are about to move to it.
func (j *job) addFloatingIPsToGuest(ctx workflow.Context) error {
	return j.host.AddFloatingIPs(ctx, j.attachments.FloatingIPs())
}
