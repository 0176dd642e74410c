package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// firewallCoverage says which servers are behind a firewall before the run, by their IDs.
type firewallCoverage struct {
	// own has the servers that Slipway has put behind one of the cluster's firewalls.
	own map[int64]bool
	// foreign has the servers that someone else has put behind a firewall. No run changes that.
	foreign map[int64]bool
}

func newFirewallCoverage(project hetznerProject) firewallCoverage {
	coverage := firewallCoverage{own: map[int64]bool{}, foreign: map[int64]bool{}}
	for _, firewall := range project.Firewalls {
		for _, id := range firewall.Servers {
			if project.owns(firewall.Resource) {
				coverage.own[id] = true
			} else {
				coverage.foreign[id] = true
			}
		}
		// Slipway never sets or removes a label selector, whoever owns the firewall.
		for _, id := range firewall.SelectedServers {
			coverage.foreign[id] = true
		}
	}
	return coverage
}

// checkExposure names the public servers that will have no firewall, and notes which of them lose one.
// It refuses to create a Kubernetes node without a firewall, unless the spec says firewall: none for it.
func checkExposure(nodesWithoutFirewall []string, project hetznerProject, servers roster, out *draft) {
	coverage := newFirewallCoverage(project)
	for _, s := range servers.wantedAtHetzner() {
		if !coverage.willBeExposed(s) {
			continue
		}
		out.NoFirewall = append(out.NoFirewall, s.Name)
		s.losesFirewall = coverage.hadOwnFirewall(s)

		isNewNode := s.remaining() == nil && s.work.Create != nil && s.want.Node != nil
		if isNewNode && !slices.Contains(nodesWithoutFirewall, s.Name) {
			out.refuse("%s: a Kubernetes node with no firewall has its kubelet and other ports open to the internet; "+
				"add firewall: [{port: %d}] under hetzner, or write firewall: none", s.subject(), s.want.SSH.Port)
		}
	}

	if len(out.NoFirewall) > 0 {
		out.warn("no firewall guards the public address of %s, so every port is open; hetzner.firewall sets one",
			text.List(out.NoFirewall))
	}
}

// willBeExposed reports whether a server will have a public address and no firewall once the run is over.
func (c firewallCoverage) willBeExposed(s *server) bool {
	if s.want.Hetzner.Firewall != "" {
		return false
	}
	live := s.remaining()
	if live == nil {
		return !s.want.Hetzner.PrivateOnly
	}
	keepsOwnFirewall := c.own[live.ID] && !mayLeaveFirewall(s)
	return live.IsPublic() && !keepsOwnFirewall && !c.foreign[live.ID]
}

// hadOwnFirewall goes by the last applied spec for a server that has been deleted by hand.
func (c firewallCoverage) hadOwnFirewall(s *server) bool {
	if s.live != nil {
		return c.own[s.live.ID]
	}
	applied := s.record.Host.Hetzner
	return s.work.GoneID != 0 && applied != nil && applied.Firewall != ""
}
