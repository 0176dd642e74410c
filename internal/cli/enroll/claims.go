package enroll

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/store/entity"
)

// Approved is the result of slipway node approve.
type Approved struct {
	Cluster   string `json:"cluster"`
	Server    string `json:"server"`
	MachineID string `json:"machine_id"`

	// hasStartedRun is true if a persistent worker runs the new server's tasks without a further command.
	hasStartedRun bool
}

// Write names the new server, and the next step.
func (a Approved) Write(out io.Writer) {
	nextStep := "Run slipway apply."
	if a.hasStartedRun {
		nextStep = "Its tasks run now; see slipway status."
	}
	fmt.Fprintf(out, "Machine %s is %s. %s\n", a.MachineID, a.Server, nextStep)
}

// Approve enrolls a machine that is pending or rejected, after showing what it claims to be. template names the rule or
// the pool that it joins. If that is empty, the applied spec decides.
func Approve(ctx context.Context, c *target.Cluster, machine, template string) error {
	held, err := findClaim(ctx, c, machine)
	if err != nil {
		return err
	}
	applied, err := appliedWithEnrollment(ctx, c)
	if err != nil {
		return err
	}
	if template != "" && applied.Enrollment.Template(template) == nil {
		kindAndName := strings.Replace(template, ":", " ", 1)
		return exit.Usagef("the applied spec has no %s that machines can join; a control plane needs a rule", kindAndName)
	}
	proposal, err := entity.BuildProposal(ctx, c.Session, c.State, applied, held.Claim, template)
	if err != nil {
		return err
	}

	c.Console.Say("%s says that it is machine %s, at %s, with the host key %s.",
		cmp.Or(held.Hostname, "A machine"), held.MachineID, proposal.Address, held.HostKey.Fingerprint())
	c.Console.Say("It is %s: %s.", held.Status, held.Reason)
	server := describeServer(applied, held.MachineID, proposal.Template)
	if err := c.Console.Confirm(ctx, "Enroll it as "+server+", and give it that server's secrets?"); err != nil {
		return err
	}

	proposal.ApprovedBy = c.Console.Actor()
	decision, err := entity.SubmitProposal(ctx, c.Session, c.State, proposal)
	if err != nil {
		return err
	}
	if decision.Status != enrollment.Enrolled {
		return fmt.Errorf("machine %s was not enrolled: %s", held.MachineID, decision.Reason)
	}
	return c.Console.Print(Approved{
		Cluster:       c.Name(),
		Server:        decision.Name,
		MachineID:     held.MachineID,
		hasStartedRun: c.Session.Workers.HasPersistentWorker(),
	})
}

// describeServer says which server a machine would become.
func describeServer(applied *desired.Cluster, machineID, template string) string {
	known := enrollment.FindServer(applied, machineID)
	if known != nil {
		return known.Name
	}
	return "a new server with the role " + applied.Enrollment.Template(template).Role
}

// Reject rejects a machine that is pending, now and whenever it phones home again.
func Reject(ctx context.Context, c *target.Cluster, machine string) error {
	held, err := findClaim(ctx, c, machine)
	if err != nil {
		return err
	}
	amendment := enrollment.Amendment{Reject: &held.Claim, By: c.Console.Actor()}
	return amend(ctx, c, amendment, "Machine "+held.MachineID+" is rejected, also if it calls again.")
}

// Forget drops the claim of a machine that is pending or rejected, so that it can phone home again.
func Forget(ctx context.Context, c *target.Cluster, machine string) error {
	held, err := findClaim(ctx, c, machine)
	if err != nil {
		return err
	}
	return amend(ctx, c, enrollment.Amendment{Dismiss: &held.Claim}, "Machine "+held.MachineID+" is forgotten.")
}

func amend(ctx context.Context, c *target.Cluster, amendment enrollment.Amendment, message string) error {
	if err := entity.AmendFleet(ctx, c.Session, c.State, amendment); err != nil {
		return err
	}
	return c.Console.Print(console.Notice{Cluster: c.Name(), Message: message})
}

// findClaim finds a pending or rejected machine by its machine ID, its hostname or its host key's fingerprint.
func findClaim(ctx context.Context, c *target.Cluster, machine string) (enrollment.HeldClaim, error) {
	registry, err := entity.Fleet(ctx, c.Session, c.State)
	if err != nil {
		return enrollment.HeldClaim{}, err
	}
	held, err := registry.FindHeldClaim(machine)
	if err != nil {
		return enrollment.HeldClaim{}, exit.Usage(err)
	}
	return held, nil
}
