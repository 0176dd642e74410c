package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
)

func (p project) floatingIP(ctx context.Context, step changeset.Step) (*handle, error) {
	found, err := fetch(ctx, step, p.FloatingIP.GetByID, p.FloatingIP.GetByName, func() (*hcloud.FloatingIP, error) {
		made, _, err := p.FloatingIP.Create(ctx, hcloud.FloatingIPCreateOpts{
			Name: &step.Name, Type: hcloud.FloatingIPType(step.FloatingIP.Type), HomeLocation: &hcloud.Location{Name: step.FloatingIP.Location},
			Labels: p.Owner.Labels(nil, nil, step.Labels),
		})
		if err != nil {
			return nil, err
		}
		return made.FloatingIP, p.AwaitActions(ctx, made.Action)
	})
	if found == nil || err != nil {
		return nil, err
	}
	actual := hetznerapi.FloatingIPOf(found)
	return &handle{
		Resource: actual.Resource, address: actual.Address,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.FloatingIP.Update(ctx, found, hcloud.FloatingIPUpdateOpts{Name: name, Labels: labels}))
		},
		protect: func(on bool) (*hcloud.Action, *hcloud.Response, error) {
			return p.FloatingIP.ChangeProtection(ctx, found, hcloud.FloatingIPChangeProtectionOpts{Delete: &on})
		},
		act: func() error {
			if step.Verb != changeset.VerbAssign || actual.Server == step.ServerID || step.OnlyIfUnset && actual.Server != 0 {
				return nil
			}
			return p.assign(ctx, found, step.ServerID)
		},
		remove: func() error {
			if actual.Server != 0 {
				if err := p.ownsHolder(ctx, step, actual.Protected, actual.Server); err != nil {
					return err
				}
				if err := p.assign(ctx, found, 0); err != nil {
					return err
				}
			}
			return errorOf(p.FloatingIP.Delete(ctx, found))
		},
	}, nil
}

// assign moves an address in one call where Hetzner allows that, so that it is never nobody's.
func (p project) assign(ctx context.Context, ip *hcloud.FloatingIP, server int64) error {
	if server != 0 {
		err := p.finish(ctx)(p.FloatingIP.Assign(ctx, ip, &hcloud.Server{ID: server}))
		if !hcloud.IsError(err, "floating_ip_assigned") {
			return err
		}
	}
	err := p.finish(ctx)(p.FloatingIP.Unassign(ctx, ip))
	if err != nil || server == 0 {
		return err
	}
	return p.finish(ctx)(p.FloatingIP.Assign(ctx, ip, &hcloud.Server{ID: server}))
}
