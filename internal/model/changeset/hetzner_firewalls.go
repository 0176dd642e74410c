package changeset

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// planFirewalls applies every server's new firewall before it takes any old one off, so that no server is ever without
// one in between.
func planFirewalls(want []desired.HetznerFirewall, project hetznerProject, servers roster, out *draft) {
	wanted := servers.wantedAtHetzner()
	membersOf := func(firewall desired.HetznerFirewall) roster {
		return wanted.filter(func(s *server) bool { return s.want.Hetzner.Firewall == firewall.Name })
	}

	var changing []desired.HetznerFirewall
	for _, firewall := range want {
		changesTraffic := planFirewall(firewall, membersOf(firewall), project, out)
		if changesTraffic {
			changing = append(changing, firewall)
		}
	}

	for _, actual := range project.Firewalls {
		if project.owns(actual.Resource) {
			planFirewallDetachment(actual, wanted, project, out)
		}
	}

	for _, firewall := range changing {
		for _, s := range membersOf(firewall) {
			// Hetzner's firewalls do not filter private networks.
			if !s.want.SSH.PrivateIP {
				warnOfLockout(project.fullName(firewall.Name), firewall.Rules, s.want.SSH.Port, out)
			}
		}
	}
}

// planFirewall creates or updates one firewall, and applies it to its members.
// It reports whether that changes which traffic reaches any of them.
func planFirewall(want desired.HetznerFirewall, members roster, project hetznerProject, out *draft) bool {
	step := Step{
		Resource: cluster.Resource{Kind: inventory.KindFirewall, Name: project.fullName(want.Name)},
		Rules:    want.Rules,
	}
	found, err := findOwned(project, step.Kind, project.Firewalls, step.Name)
	if err != nil {
		out.refuseWith(err)
		return false
	}
	exists := found != nil
	actual := cmp.Or(found, &inventory.Firewall{})
	step.ID = actual.ID

	details := FirewallRuleDifferences(actual.Rules, want.Rules)
	changesTraffic := !exists || len(details) > 0
	if exists {
		details = append(details, project.metadataDifferences(actual.Resource, step)...)
	}

	var joining []string
	for _, s := range members {
		s.work.Firewall = step.Resource
		live := s.remaining()
		if live != nil && live.IsPublic() && !slices.Contains(actual.Servers, live.ID) {
			step.ServerIDs = append(step.ServerIDs, live.ID)
			joining = append(joining, s.Name)
			changesTraffic = true
		} else if s.work.Create != nil {
			s.work.Create.Firewall = step.Resource
			changesTraffic = true
		}
	}
	if len(joining) > 0 {
		details = append(details, "apply to "+text.List(joining))
	}

	if exists {
		out.updateResource(step, details)
	} else {
		out.createResource(step, details, 0)
	}
	return changesTraffic
}

// FirewallRuleDifferences says what must change for a firewall to have the wanted rules. Their order does not matter.
func FirewallRuleDifferences(actual, want []desired.HetznerFirewallRule) []string {
	actualRules := describeRules(actual)
	wantRules := describeRules(want)

	var details []string
	for _, rule := range without(wantRules, actualRules) {
		details = append(details, "allow "+rule)
	}
	for _, rule := range without(actualRules, wantRules) {
		details = append(details, "no longer allow "+rule)
	}
	return details
}

func describeRules(rules []desired.HetznerFirewallRule) []string {
	var lines []string
	for _, rule := range rules {
		lines = append(lines, rule.String())
	}
	return lines
}

// planFirewallDetachment takes one of the cluster's firewalls off the servers that want another one, or none.
func planFirewallDetachment(firewall inventory.Firewall, wanted roster, project hetznerProject, out *draft) {
	step := Step{Verb: VerbDetach, Resource: referenceTo(inventory.KindFirewall, firewall.Resource)}
	var leaving []string
	for _, s := range wanted {
		live := s.remaining()
		hasFirewall := live != nil && slices.Contains(firewall.Servers, live.ID)
		wantsFirewall := project.fullName(s.want.Hetzner.Firewall) == firewall.Name
		if hasFirewall && !wantsFirewall && mayLeaveFirewall(s) {
			step.ServerIDs = append(step.ServerIDs, live.ID)
			leaving = append(leaving, s.Name)
		}
	}

	if len(leaving) > 0 {
		out.addSetup(step)
		out.addChange(updateOf(step.Resource, "take it off "+text.List(leaving)))
	}
}

// mayLeaveFirewall reports whether a server that stays can be taken out from behind its present firewall. It cannot if
// the spec makes it private: it then wants no firewall, but keeps its public address until it is replaced.
func mayLeaveFirewall(s *server) bool {
	return s.want != nil && s.want.Hetzner != nil && !s.want.Hetzner.PrivateOnly
}

// warnOfLockout warns unless the rules allow SSH from anywhere. Slipway cannot know which address its connections come
// from, as Hetzner sees them.
func warnOfLockout(firewallName string, rules []desired.HetznerFirewallRule, sshPort int, out *draft) {
	var sources []netip.Prefix
	for _, rule := range rules {
		coversPort := rule.FromPort <= sshPort && sshPort <= rule.ToPort
		if !rule.Outbound && rule.Protocol == "tcp" && coversPort {
			sources = append(sources, rule.Peers...)
		}
	}

	if len(sources) == 0 {
		out.warn("firewall %s will lock the worker out: no rule allows SSH; add {port: %d}", firewallName, sshPort)
	} else if !slices.Contains(sources, inventory.AllIPv4()) {
		out.warn("firewall %s may lock the worker out: it allows SSH on port %d only from %s, "+
			"so the worker or its bastion must be there", firewallName, sshPort, listPrefixes(sources))
	}
}
