package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

type floatingIP struct {
	inventory.FloatingIP
	api project
	raw *hcloud.FloatingIP
}

func (p project) floatingIPFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, err := getOrCreate(ctx, step, p.FloatingIP.GetByID, p.FloatingIP.GetByName, p.createFloatingIP)
	if err != nil || raw == nil {
		return nil, err
	}
	return floatingIP{FloatingIP: hetznerapi.FloatingIPOf(raw), api: p, raw: raw}, nil
}

func (p project) createFloatingIP(ctx context.Context, step changeset.Step) (*hcloud.FloatingIP, error) {
	result, _, err := p.FloatingIP.Create(ctx, hcloud.FloatingIPCreateOpts{
		Name:         &step.Name,
		Type:         hcloud.FloatingIPType(step.FloatingIP.Type),
		HomeLocation: &hcloud.Location{Name: step.FloatingIP.Location},
		Labels:       p.newLabels(step.Labels),
	})
	if err != nil {
		return nil, err
	}
	return result.FloatingIP, p.AwaitActions(ctx, result.Action)
}

func (f floatingIP) address() string { return f.Address }

func (f floatingIP) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := f.api.FloatingIP.Update(ctx, f.raw, hcloud.FloatingIPUpdateOpts{Name: name, Labels: labels})
	return err
}

func (f floatingIP) setProtection(ctx context.Context, protect bool) error {
	options := hcloud.FloatingIPChangeProtectionOpts{Delete: &protect}
	action, _, err := f.api.FloatingIP.ChangeProtection(ctx, f.raw, options)
	return f.api.awaitAction(ctx, action, err)
}

func (f floatingIP) reconcile(ctx context.Context, step changeset.Step) error {
	keepsAssignment := f.Server == step.ServerID || (step.OnlyIfUnset && f.Server != 0)
	if step.Verb != changeset.VerbAssign || keepsAssignment {
		return nil
	}
	if step.ServerID == 0 {
		return f.unassign(ctx)
	}
	return f.moveTo(ctx, step.ServerID)
}

// moveTo first tries to move the address in one request, so that there is no moment in which no server has it.
func (f floatingIP) moveTo(ctx context.Context, serverID int64) error {
	err := f.assign(ctx, serverID)
	if !hcloud.IsError(err, hetznerapi.ErrorCodeFloatingIPAssigned) {
		return err
	}

	if err := f.unassign(ctx); err != nil {
		return err
	}
	return f.assign(ctx, serverID)
}

func (f floatingIP) assign(ctx context.Context, serverID int64) error {
	action, _, err := f.api.FloatingIP.Assign(ctx, f.raw, &hcloud.Server{ID: serverID})
	return f.api.awaitAction(ctx, action, err)
}

func (f floatingIP) unassign(ctx context.Context) error {
	action, _, err := f.api.FloatingIP.Unassign(ctx, f.raw)
	return f.api.awaitAction(ctx, action, err)
}

func (f floatingIP) delete(ctx context.Context, step changeset.Step) error {
	if f.Server != 0 {
		if err := f.api.checkDetachable(ctx, step, f.Protected, f.Server); err != nil {
			return err
		}
		if err := f.unassign(ctx); err != nil {
			return err
		}
	}
	_, err := f.api.FloatingIP.Delete(ctx, f.raw)
	return err
}
