package servers

import (
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const defaultConnectTimeout = 10 * time.Minute

// sshRouter decides how each host is reached: at which of its addresses, and through which bastion.
type sshRouter struct {
	*source.Input
	cluster *desired.Cluster
	// privateIP, if set, replaces ssh.ip.
	privateIP *bool
}

// settings returns a member's SSH settings. hetzner is nil for an existing host. A user or a port that the spec does
// not give stays zero, so that the operator's SSH configuration can fill it in.
func (r sshRouter) settings(m *Member, hetzner *desired.HetznerServer) desired.SSH {
	section := m.Traits.SSH
	settings := desired.SSH{
		Login:          section.Desired(),
		Sudo:           section.Sudo.V,
		SudoPassword:   r.Resolver.RegisterSecret(section.SudoPassword.V),
		PrivateIP:      section.IP.V == "private",
		WorkDir:        string(section.WorkDir.V),
		ConnectTimeout: schema.DurationOr(section.ConnectTimeout, defaultConnectTimeout),
		Bastion:        section.Bastion.V.Desired(),
	}

	hasOnlyPublicAddress := m.Own.Address.IsSet() && !m.Own.PrivateAddress.IsSet()
	if r.privateIP != nil {
		settings.PrivateIP = *r.privateIP
	} else if settings.PrivateIP && hasOnlyPublicAddress {
		r.Problems.Add(m.At, "ssh.ip is private, but %s has no private_address; add one, or set ssh.ip to public for it",
			m.Name)
	}

	// A bastion that is set for the whole cluster is itself reached directly.
	if settings.Bastion != nil && settings.Bastion.Server == m.Name {
		settings.Bastion = nil
	}

	if hetzner != nil {
		// A new server gets a new host key, so an inherited one does not apply.
		settings.Trust = hostkey.Trust{}
		if hetzner.PrivateOnly {
			r.routePrivately(m, &settings)
		}
	}
	return settings
}

// routePrivately routes to a server that has no public address. Its bastion defaults to the network's NAT server.
func (r sshRouter) routePrivately(m *Member, settings *desired.SSH) {
	network := r.cluster.Hetzner.Network
	if network == nil {
		return
	}

	hasNoRoute := !m.Traits.SSH.Bastion.IsSet() && !settings.PrivateIP
	if hasNoRoute && network.NAT != "" && network.NAT != m.Name {
		settings.Bastion = &desired.Bastion{Server: network.NAT}
	}
	if settings.Bastion == nil && !settings.PrivateIP {
		r.Problems.Add(m.Traits.PublicIP.At(),
			"%s has no public address, and nothing to be reached through; "+
				"set hetzner.network.nat or ssh.bastion or, if the worker is in the network, ssh.ip: private",
			m.Subject())
	}
	settings.PrivateIP = true
}

// linkBastions checks the bastions that are servers of the cluster, once all servers are known. A host that shares the
// private network with its bastion is reached at its private address, unless the user has chosen an address.
func (r sshRouter) linkBastions(members []*Member) {
	for i, m := range members {
		host := &r.cluster.Servers[i].Host
		if host.SSH.Bastion == nil || host.SSH.Bastion.Server == "" {
			continue
		}
		name := m.Traits.SSH.Bastion.V.Server.Over(r.File.Hetzner.Network.V.NAT)
		bastion := findServer(r.cluster, name, r.Problems)
		if bastion == nil {
			continue
		}

		sharesNetwork := r.cluster.Hetzner.Network != nil && host.Hetzner != nil && bastion.Hetzner != nil
		addressIsChosen := m.Traits.SSH.IP.IsSet() || r.privateIP != nil
		if bastion.SSH.Bastion != nil {
			r.Problems.Add(name.At(),
				"%s is itself behind a bastion, which a server that is a bastion cannot be; give it bastion: {}", bastion.Name)
		} else if sharesNetwork && !addressIsChosen {
			host.SSH.PrivateIP = true
		}
	}
}

// findServer returns the server that the spec names. If there is none, it reports that and returns nil.
func findServer(cluster *desired.Cluster, name document.Value[string], problems *document.Problems) *desired.Server {
	server := cluster.FindServer(name.V)
	if server == nil && !problems.IsFull() {
		problems.Add(name.At(), "unknown server %q%s", name.V, text.Suggest(name.V, cluster.ServerNames()))
	}
	return server
}
