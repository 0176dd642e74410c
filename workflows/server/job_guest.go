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
	for i, step := range j.Orders.Volumes {
		if step.Verb != "" {
			volume, err := j.takeStep(ctx, step)
			if err != nil {
				return err
			}
			j.Orders.Volumes[i].Verb, j.Orders.Volumes[i].Resource = "", volume
			j.server.Volumes.Put(volume)
		}
		volumes.Put(j.Orders.Volumes[i].Resource)
	}
	j.server.Volumes = volumes
	return nil
}

// becomeRoute points the network's default route at a NAT server, whose address is known only now.
func (j *job) becomeRoute(ctx workflow.Context) error {
	if j.Orders.NATFor == "" || j.Orders.Routed == j.server.PrivateIP {
		return nil
	}
	//workflowcheck:ignore Parsing depends only on its input.
	gateway, err := netip.ParseAddr(j.server.PrivateIP)
	if err != nil {
		return failure.Permanent.Errorf("the NAT server has no address in the network; apply again")
	}
	step := changeset.Step{Verb: changeset.Route, Resource: j.Orders.Network, Gateway: gateway, Moves: j.Orders.Routed != ""}
	err = j.claimStep(ctx, step)
	if err == nil {
		j.Orders.Routed = j.server.PrivateIP
	}
	return err
}

func (j *job) takeStep(ctx workflow.Context, step changeset.Step) (cluster.Resource, error) {
	step.Server = j.server.ProviderID
	summary := fmt.Sprintf("%s %s %s", step.Verb, step.Kind, step.Name)
	resource, err := wf.ExecuteWithRetry(ctx, j.cloudPatience(), wf.WaitForCancelOptions(summary), protocol.TakeStep, protocol.StepOrder{Account: j.account(), Step: step})
	if err == nil {
		j.server.Note(step.Done(), j.cause(ctx))
	}
	return resource, err
}

// equip does inside a machine what its volumes, addresses and image need. An address comes to it only once it answers there.
func (j *job) equip(ctx workflow.Context) error {
	if j.server.Host.Hetzner == nil {
		return nil
	}
	guest := protocol.Guest{NATFor: j.Orders.NATFor, Gateway: j.Orders.Gateway}
	for _, step := range j.Orders.Volumes {
		if volume := step.Volume; volume.Mount != "" {
			guest.Mounts = append(guest.Mounts, protocol.Mount{Device: step.Address, Path: volume.Mount, Format: volume.Format})
		}
	}
	for _, step := range j.Orders.FloatingIPs {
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

func (j *job) configureGuest(ctx workflow.Context, guest protocol.Guest, wait wf.RetryPolicy) error {
	m := &j.server.Machine
	if !guest.IsZero() || m.Guest != nil && !m.Guest.IsZero() {
		// Half a configuration must be taken away too, should the spec drop it.
		if m.Guest == nil || m.Guest.IsZero() {
			m.Guest = &guest
		}
		order := protocol.GuestOrder{Target: j.server.Target(), Guest: guest}
		changed, err := wf.ExecuteWithRetry(ctx, wait, wf.Options("configure mounts and addresses on "+j.server.Name), protocol.ConfigureGuest, order)
		if err != nil {
			return err
		}
		if changed {
			j.server.Note("configured its mounts, addresses and routes", j.cause(ctx))
		}
	}
	m.Guest = &guest
	return nil
}

func (j *job) assignFloatingIPs(ctx workflow.Context, last bool) error {
	for i, step := range j.Orders.FloatingIPs {
		if step.Verb == "" || step.Last != last {
			continue
		}
		if err := j.claimStep(ctx, step); err != nil {
			return err
		}
		j.Orders.FloatingIPs[i].Verb = ""
	}
	return nil
}

// takeFloatingIPs is a failover. It needs no SSH where the server is configured for the address already.
func (j *job) takeFloatingIPs(ctx workflow.Context) error {
	wait := j.sshPatience()
	wait.Limit = min(wait.Limit, wf.BriefTimeout)
	for _, step := range j.Orders.FloatingIPs {
		switch known := j.server.Guest; {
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
	if len(j.server.Unmarked) == 0 {
		return nil
	}
	marks := protocol.Marks{Target: j.server.Target(), Tasks: j.server.Unmarked}
	for _, task := range marks.Tasks {
		marks.Content = append(marks.Content, j.server.Entry(task).Content)
	}
	_, err := wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("mark the image's tasks on "+j.server.Name), protocol.MarkTasks, marks)
	if err == nil {
		j.server.Unmarked = nil
	}
	return err
}
