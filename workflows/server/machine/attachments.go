package machine

import (
	"fmt"
	"net/netip"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Attachments are the Hetzner resources that point at one machine: its volumes, its floating IPs and, for a NAT
// server, the network's default route.
type Attachments struct {
	env    jobenv.Env
	api    api
	status *protocol.ProviderStatus
	// changes has a step for each resource. A step's verb is cleared once it is done, so that it is not repeated
	// after a continue-as-new.
	changes *changeset.ServerWork
}

// NewAttachments returns the part that works on the volumes in status, and on the steps in changes.
func NewAttachments(
	env jobenv.Env, status *protocol.ProviderStatus, changes *changeset.ServerWork, access hetzneraccess.Access,
) *Attachments {
	return &Attachments{
		env:     env,
		api:     newAPI(env, access),
		status:  status,
		changes: changes,
	}
}

// AttachVolumes creates, attaches and grows the server's volumes.
func (a *Attachments) AttachVolumes(ctx workflow.Context) error {
	var wanted cluster.Resources
	for i := range a.changes.Volumes {
		step := &a.changes.Volumes[i]
		if step.Verb != "" {
			volume, err := a.apply(ctx, *step)
			if err != nil {
				return err
			}
			step.Verb = ""
			step.Resource = volume
			// The volume is recorded at once, in case a later one fails.
			a.status.Volumes.Put(volume)
		}
		wanted.Put(step.Resource)
	}
	a.status.Volumes = wanted
	return nil
}

// GuestConfig returns what the operating system needs in order to use the attachments. The volumes' devices are known
// only after AttachVolumes.
func (a *Attachments) GuestConfig() protocol.GuestConfig {
	config := protocol.GuestConfig{
		FloatingIPs: a.FloatingIPs(),
		NATFor:      a.changes.NATRange,
		Gateway:     a.changes.Gateway,
	}
	for _, step := range a.changes.Volumes {
		if step.Volume.Mount == "" {
			continue
		}
		config.Mounts = append(config.Mounts, protocol.Mount{
			Device: step.Address,
			Path:   step.Volume.Mount,
			Format: step.Volume.Format,
		})
	}
	return config
}

// FloatingIPs returns the addresses at which the server must be able to answer.
func (a *Attachments) FloatingIPs() []string {
	var addresses []string
	for _, step := range a.changes.FloatingIPs {
		addresses = append(addresses, step.Address)
	}
	return addresses
}

// SetDefaultRoute points the network's default route at the machine, if it is the NAT server. The run cannot do so
// with the network's other settings, because the machine's address is known only once it exists.
func (a *Attachments) SetDefaultRoute(ctx workflow.Context) error {
	if a.changes.NATRange == "" || a.changes.CurrentDefaultRoute == a.status.PrivateIP {
		return nil
	}

	//workflowcheck:ignore Parsing depends only on its input.
	gateway, err := netip.ParseAddr(a.status.PrivateIP)
	if err != nil {
		return failure.Permanent.Errorf("the NAT server has no address in the network; apply again")
	}

	step := changeset.Step{
		Verb:      changeset.VerbRoute,
		Resource:  a.changes.Network,
		Gateway:   gateway,
		Reassigns: a.changes.CurrentDefaultRoute != "",
	}
	if err := a.assign(ctx, step); err != nil {
		return err
	}
	a.changes.CurrentDefaultRoute = a.status.PrivateIP
	return nil
}

// AssignFloatingIPs assigns the floating IPs that need not wait for the server's tasks.
func (a *Attachments) AssignFloatingIPs(ctx workflow.Context) error {
	return a.assignFloatingIPs(ctx, false)
}

// AssignRemainingFloatingIPs assigns the floating IPs that another of the cluster's servers has at present. The plan
// holds those back until this server's tasks have succeeded.
func (a *Attachments) AssignRemainingFloatingIPs(ctx workflow.Context) error {
	return a.assignFloatingIPs(ctx, true)
}

func (a *Attachments) assignFloatingIPs(ctx workflow.Context, afterTasks bool) error {
	for i := range a.changes.FloatingIPs {
		step := &a.changes.FloatingIPs[i]
		if step.Verb == "" || step.SkipAfterFailure != afterTasks {
			continue
		}
		if err := a.assign(ctx, *step); err != nil {
			return err
		}
		step.Verb = ""
	}
	return nil
}

// assign gives a floating IP or the default route to this machine. Taking it from another machine may need two
// requests, and a cancel between them must not leave it with neither.
func (a *Attachments) assign(ctx workflow.Context, step changeset.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}

	_, err := a.apply(ctx, step)
	if err == nil {
		return nil
	}

	isCancelled := ctx.Err() != nil && !a.env.IsSuperseded()
	if !isCancelled || !step.Reassigns {
		return err
	}
	if !wf.HasChange(ctx, "cancel-finishes-move") {
		return err
	}

	finishErr := a.assignIfUnassigned(wf.Uncancellable(ctx), step)
	if finishErr != nil {
		return failure.Permanent.Errorf("%s; %s %s may be half moved, until the next apply: %s",
			failure.Message(err), step.Kind, step.Name, failure.Message(finishErr))
	}
	return err
}

func (a *Attachments) assignIfUnassigned(ctx workflow.Context, step changeset.Step) error {
	step.OnlyIfUnset = true
	options := wf.Options("check the move of " + step.Name)
	_, err := wf.ExecuteWithRetry(ctx, jobenv.Briefly(a.api.retry), options, protocol.ApplyStep, a.request(step))
	return err
}

// apply carries out a step of the plan for this machine.
func (a *Attachments) apply(ctx workflow.Context, step changeset.Step) (cluster.Resource, error) {
	request := a.request(step)
	options := wf.WaitForCancelOptions(fmt.Sprintf("%s %s %s", step.Verb, step.Kind, step.Name))
	resource, err := wf.ExecuteWithRetry(ctx, a.api.retry, options, protocol.ApplyStep, request)
	if err != nil {
		return cluster.Resource{}, err
	}
	a.env.LogEvent(ctx, request.Step.DoneMessage())
	return resource, nil
}

func (a *Attachments) request(step changeset.Step) protocol.ApplyStepRequest {
	step.ServerID = a.status.HetznerID
	return protocol.ApplyStepRequest{Account: a.api.account, Step: step}
}
