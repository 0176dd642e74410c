package hetzner

import (
	"context"
	"net"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

func (p project) firewall(ctx context.Context, step changeset.Step) (*handle, error) {
	found, err := fetch(ctx, step, p.Firewall.GetByID, p.Firewall.GetByName, func() (*hcloud.Firewall, error) {
		made, _, err := p.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: step.Name, Labels: p.Owner.Labels(nil, nil, step.Labels), Rules: cloudRules(step.Rules)})
		if err != nil {
			return nil, err
		}
		return made.Firewall, p.AwaitActions(ctx, made.Actions...)
	})
	if found == nil || err != nil {
		return nil, err
	}
	actual := hetznerapi.FirewallOf(found)
	return &handle{
		Resource: actual.Resource,
		update: func(name string, labels map[string]string) error {
			return lastOf(p.Firewall.Update(ctx, found, hcloud.FirewallUpdateOpts{Name: name, Labels: labels}))
		},
		act: func() error { return p.guard(ctx, found, actual, step) },
		remove: func() error {
			if err := p.vacant(ctx, step, actual.Servers); err != nil {
				return err
			}
			return errorOf(p.Firewall.Delete(ctx, found))
		},
	}, nil
}

func (p project) guard(ctx context.Context, firewall *hcloud.Firewall, actual inventory.Firewall, step changeset.Step) (err error) {
	finish := func(actions []*hcloud.Action, _ *hcloud.Response, err error) error {
		if err != nil {
			return err
		}
		return p.AwaitActions(ctx, actions...)
	}
	var servers []hcloud.FirewallResource
	for _, id := range step.ServerIDs {
		if slices.Contains(actual.Servers, id) == (step.Verb == changeset.VerbDetach) {
			servers = append(servers, hcloud.FirewallResource{Type: hcloud.FirewallResourceTypeServer, Server: &hcloud.FirewallResourceServer{ID: id}})
		}
	}
	if step.Verb == changeset.VerbEnsure && len(changeset.FirewallRuleDifferences(actual.Rules, step.Rules)) > 0 {
		err = finish(p.Firewall.SetRules(ctx, firewall, hcloud.FirewallSetRulesOpts{Rules: cloudRules(step.Rules)}))
	}
	switch {
	case err != nil || len(servers) == 0:
		return err
	case step.Verb == changeset.VerbDetach:
		return finish(p.Firewall.RemoveResources(ctx, firewall, servers))
	}
	return finish(p.Firewall.ApplyResources(ctx, firewall, servers))
}

func cloudRules(rules []desired.HetznerFirewallRule) (converted []hcloud.FirewallRule) {
	for _, rule := range rules {
		var peers []net.IPNet
		for _, peer := range rule.Peers {
			peers = append(peers, *hetznerapi.IPNet(peer))
		}
		r := hcloud.FirewallRule{Direction: hcloud.FirewallRuleDirectionIn, Protocol: hcloud.FirewallRuleProtocol(rule.Protocol), SourceIPs: peers}
		if rule.Outbound {
			r.Direction, r.SourceIPs, r.DestinationIPs = hcloud.FirewallRuleDirectionOut, nil, peers
		}
		if rule.FromPort != 0 {
			r.Port = new(rule.Ports())
		}
		if rule.Description != "" {
			r.Description = &rule.Description
		}
		converted = append(converted, r)
	}
	return converted
}
