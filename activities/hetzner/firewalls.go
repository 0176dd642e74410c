package hetzner

import (
	"context"
	"net"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const setRulesRetries = 4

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
	return p.newFirewall(raw), nil
}

func (p project) newFirewall(raw *hcloud.Firewall) firewall {
	return firewall{Firewall: hetznerapi.FirewallOf(raw), api: p, raw: raw}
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

// ensureRules repeats the request itself if an action fails. The firewall shows the new rules even if they have not
// reached its servers, so another try of the whole step would find nothing to do.
func (f firewall) ensureRules(ctx context.Context, rules []desired.HetznerFirewallRule) error {
	if len(changeset.FirewallRuleDifferences(f.Rules, rules)) == 0 {
		return nil
	}

	err := f.setRules(ctx, rules)
	hasActionFailed := failure.KindOf(err) == failure.Transient
	if !hasActionFailed {
		return err
	}

	setAgain := func(ctx context.Context) (bool, error) {
		err = hetznerapi.Classify("setting the rules of firewall "+f.Name, f.setRules(ctx, rules))
		return err == nil || failure.KindOf(err) == failure.Permanent, nil
	}
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Steps: setRulesRetries}
	_ = wait.ExponentialBackoffWithContext(ctx, backoff, setAgain) // The last try's error says more than a timeout.
	if err != nil {
		return failure.Permanent.Errorf("%s; its new rules may not be in effect, so check it in Hetzner's console",
			failure.Message(err))
	}
	return nil
}

// setRules leaves an error of the request unclassified, so only that of an action has a kind.
func (f firewall) setRules(ctx context.Context, rules []desired.HetznerFirewallRule) error {
	actions, _, err := f.api.Firewall.SetRules(ctx, f.raw, hcloud.FirewallSetRulesOpts{Rules: hcloudRules(rules)})
	if err != nil {
		return err
	}
	return f.api.AwaitActions(ctx, actions...)
}

func (f firewall) delete(ctx context.Context, step changeset.Step) error {
	if err := f.api.checkUnused(ctx, step, f.Servers...); err != nil {
		return err
	}
	// Any server that is still listed has been deleted, and Hetzner refuses the delete for as long as it lists one.
	if err := f.removeFrom(ctx, f.Servers); err != nil {
		return err
	}
	_, err := f.api.Firewall.Delete(ctx, f.raw)
	if len(f.Servers) > 0 && hcloud.IsError(err, hcloud.ErrorCodeResourceInUse) {
		return failure.Transient.Errorf("Hetzner refuses to delete %s, which still lists the deleted server %d",
			titleOf(step), f.Servers[0])
	}
	return err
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
