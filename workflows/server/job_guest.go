package server

import (
	"fmt"
	"net/netip"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// attachVolumes makes, attaches and grows the server's volumes.
func (j *job) attachVolumes(ctx workflow.Context) error {
	var volumes cluster.Resources
	for i, step := range j.Changes.Volumes {
		if step.Verb != "" {
			volume, err := j.takeStep(ctx, step)
			if err != nil {
				return err
			}
			j.Changes.Volumes[i].Verb, j.Changes.Volumes[i].Resource = "", volume
			j.server.Volumes.Put(volume)
		}
		volumes.Put(j.Changes.Volumes[i].Resource)
	}
	j.server.Volumes = volumes
	return nil
}

// becomeRoute points the network's default route at a NAT server, whose address is known only now.
func (j *job) becomeRoute(ctx workflow.Context) error {
	if j.Changes.NATRange == "" || j.Changes.CurrentDefaultRoute == j.server.PrivateIP {
		return nil
	}
	//workflowcheck:ignore Parsing depends only on its input.
	gateway, err := netip.ParseAddr(j.server.PrivateIP)
	if err != nil {
		return failure.Permanent.Errorf("the NAT server has no address in the network; apply again")
	}
	step := changeset.Step{Verb: changeset.VerbRoute, Resource: j.Changes.Network, Gateway: gateway, Reassigns: j.Changes.CurrentDefaultRoute != ""}
	err = j.claimStep(ctx, step)
	if err == nil {
		j.Changes.CurrentDefaultRoute = j.server.PrivateIP
	}
	return err
}

func (j *job) takeStep(ctx workflow.Context, step changeset.Step) (cluster.Resource, error) {
	step.ServerID = j.server.ProviderID
	summary := fmt.Sprintf("%s %s %s", step.Verb, step.Kind, step.Name)
	resource, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions(summary), protocol.ApplyStep, protocol.ApplyStepRequest{HetznerAccount: j.account(), Step: step})
	if err == nil {
		j.server.LogServerEvent(step.DoneMessage(), j.cause(ctx))
	}
	return resource, err
}

// equip does inside a machine what its volumes, addresses and image need. An address comes to it only once it answers there.
func (j *job) equip(ctx workflow.Context) error {
	if j.server.Host.Hetzner == nil {
		return nil
	}
	guest := protocol.GuestConfig{NATFor: j.Changes.NATRange, Gateway: j.Changes.Gateway}
	for _, step := range j.Changes.Volumes {
		volume := step.Volume
		if volume.Mount != "" {
			guest.Mounts = append(guest.Mounts, protocol.Mount{Device: step.Address, Path: volume.Mount, Format: volume.Format})
		}
	}
	for _, step := range j.Changes.FloatingIPs {
		guest.FloatingIPs = append(guest.FloatingIPs, step.Address)
	}
	if err := j.configureGuest(ctx, guest, j.sshPatience()); err != nil {
		return err
	}
	if err := j.becomeRoute(ctx); err != nil {
		return err
	}
	if err := j.assignFloatingIPs(ctx, false); err != nil {
		return err
	}
	return j.markInherited(ctx)
}

func (j *job) configureGuest(ctx workflow.Context, guest protocol.GuestConfig, wait wf.RetryPolicy) error {
	m := &j.server.Machine
	if !guest.IsZero() || m.Guest != nil && !m.Guest.IsZero() {
		// Half a configuration must be taken away too, should the spec drop it.
		if m.Guest == nil || m.Guest.IsZero() {
			m.Guest = &guest
		}
		order := protocol.ConfigureGuestRequest{Target: j.server.Target(), GuestConfig: guest}
		changed, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("configure mounts and addresses on "+j.server.Name), protocol.ConfigureGuest, order)
		if err != nil {
			return err
		}
		if changed {
			j.server.LogServerEvent("configured its mounts, addresses and routes", j.cause(ctx))
		}
	}
	m.Guest = &guest
	return nil
}

func (j *job) assignFloatingIPs(ctx workflow.Context, last bool) error {
	for i, step := range j.Changes.FloatingIPs {
		if step.Verb == "" || step.SkipAfterFailure != last {
			continue
		}
		if err := j.claimStep(ctx, step); err != nil {
			return err
		}
		j.Changes.FloatingIPs[i].Verb = ""
	}
	return nil
}

// takeFloatingIPs is a failover. It needs no SSH where the server is configured for the address already.
func (j *job) takeFloatingIPs(ctx workflow.Context) error {
	wait := j.sshPatience()
	wait.Timeout = min(wait.Timeout, wf.BriefTimeout)
	for _, step := range j.Changes.FloatingIPs {
		known := j.server.Guest
		switch {
		case known == nil:
			j.warn("whether the server answers at " + step.Address + " is unknown until the next slipway apply")
		case !slices.Contains(known.FloatingIPs, step.Address):
			guest := *known
			guest.FloatingIPs = append(slices.Clone(known.FloatingIPs), step.Address)
			if err := j.configureGuest(ctx, guest, wait); err != nil {
				j.server.Guest = known
				return err
			}
		}
	}
	return j.assignFloatingIPs(ctx, false)
}

// markInherited writes the markers of the tasks from the image, so that a recovery finds them like any others.
func (j *job) markInherited(ctx workflow.Context) error {
	if len(j.server.UnmarkedTasks) == 0 {
		return nil
	}
	marks := protocol.WriteMarkersRequest{Target: j.server.Target(), Tasks: j.server.UnmarkedTasks}
	for _, task := range marks.Tasks {
		marks.Content = append(marks.Content, j.server.Entry(task).Content)
	}
	_, err := wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("mark the image's tasks on "+j.server.Name), protocol.WriteMarkers, marks)
	if err == nil {
		j.server.UnmarkedTasks = nil
	}
	return err
}
