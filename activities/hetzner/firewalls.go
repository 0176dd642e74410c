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

type firewall struct {
	inventory.Firewall
	api project
	raw *hcloud.Firewall
}

func (p project) firewallFor(ctx context.Context, step changeset.Step) (resource, error) {
	raw, err := getOrCreate(ctx, step, p.Firewall.GetByID, p.Firewall.GetByName, p.createFirewall)
	if err != nil || raw == nil {
		return nil, err
	}
	return firewall{Firewall: hetznerapi.FirewallOf(raw), api: p, raw: raw}, nil
}

func (p project) createFirewall(ctx context.Context, step changeset.Step) (*hcloud.Firewall, error) {
	result, _, err := p.Firewall.Create(ctx, hcloud.FirewallCreateOpts{
		Name:   step.Name,
		Labels: p.newLabels(step.Labels),
		Rules:  hcloudRules(step.Rules),
	})
	if err != nil {
		return nil, err
	}
	return result.Firewall, p.AwaitActions(ctx, result.Actions...)
}

func (f firewall) address() string { return "" }

func (f firewall) setMetadata(ctx context.Context, name string, labels map[string]string) error {
	_, _, err := f.api.Firewall.Update(ctx, f.raw, hcloud.FirewallUpdateOpts{Name: name, Labels: labels})
	return err
}

func (f firewall) reconcile(ctx context.Context, step changeset.Step) error {
	if step.Verb == changeset.VerbDetach {
		return f.removeFrom(ctx, step.ServerIDs)
	}
	// The rules come first, so that no server is added to a firewall with the old ones.
	if err := f.ensureRules(ctx, step.Rules); err != nil {
		return err
	}
	return f.applyTo(ctx, step.ServerIDs)
}

func (f firewall) ensureRules(ctx context.Context, rules []desired.HetznerFirewallRule) error {
	if len(changeset.FirewallRuleDifferences(f.Rules, rules)) == 0 {
		return nil
	}
	actions, _, err := f.api.Firewall.SetRules(ctx, f.raw, hcloud.FirewallSetRulesOpts{Rules: hcloudRules(rules)})
	if err != nil {
		return err
	}
	return f.api.AwaitActions(ctx, actions...)
}

func (f firewall) applyTo(ctx context.Context, serverIDs []int64) error {
	missing := slices.DeleteFunc(slices.Clone(serverIDs), f.isAppliedTo)
	if len(missing) == 0 {
		return nil
	}
	actions, _, err := f.api.Firewall.ApplyResources(ctx, f.raw, hcloudFirewallServers(missing))
	if err != nil {
		return err
	}
	return f.api.AwaitActions(ctx, actions...)
}

func (f firewall) removeFrom(ctx context.Context, serverIDs []int64) error {
	applied := slices.DeleteFunc(slices.Clone(serverIDs), func(id int64) bool { return !f.isAppliedTo(id) })
	if len(applied) == 0 {
		return nil
	}
	actions, _, err := f.api.Firewall.RemoveResources(ctx, f.raw, hcloudFirewallServers(applied))
	if err != nil {
		return err
	}
	return f.api.AwaitActions(ctx, actions...)
}

func (f firewall) isAppliedTo(serverID int64) bool { return slices.Contains(f.Servers, serverID) }

func (f firewall) delete(ctx context.Context, step changeset.Step) error {
	if err := f.api.checkUnused(ctx, step, f.Servers...); err != nil {
		return err
	}
	_, err := f.api.Firewall.Delete(ctx, f.raw)
	return err
}

func hcloudFirewallServers(ids []int64) []hcloud.FirewallResource {
	var servers []hcloud.FirewallResource
	for _, id := range ids {
		servers = append(servers, hcloud.FirewallResource{
			Type:   hcloud.FirewallResourceTypeServer,
			Server: &hcloud.FirewallResourceServer{ID: id},
		})
	}
	return servers
}

func hcloudRules(rules []desired.HetznerFirewallRule) []hcloud.FirewallRule {
	var converted []hcloud.FirewallRule
	for _, rule := range rules {
		converted = append(converted, hcloudRule(rule))
	}
	return converted
}

func hcloudRule(rule desired.HetznerFirewallRule) hcloud.FirewallRule {
	var peers []net.IPNet
	for _, peer := range rule.Peers {
		peers = append(peers, *hetznerapi.IPNet(peer))
	}

	converted := hcloud.FirewallRule{Protocol: hcloud.FirewallRuleProtocol(rule.Protocol)}
	if rule.Outbound {
		converted.Direction = hcloud.FirewallRuleDirectionOut
		converted.DestinationIPs = peers
	} else {
		converted.Direction = hcloud.FirewallRuleDirectionIn
		converted.SourceIPs = peers
	}
	if rule.FromPort != 0 {
		converted.Port = new(rule.Ports())
	}
	if rule.Description != "" {
		converted.Description = &rule.Description
	}
	return converted
}
