package services

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/desired"
)

const defaultHetznerBalancerType = "lb11"

// hetznerBalancer converts the keys for the provider hetzner. The location defaults to that of the first instance that
// has one, and then to hetzner.location.
func (b *builder) hetznerBalancer(balancer *desired.Balancer) desired.HetznerBalancer {
	section := b.section.Balancer.V
	refuseKeysOf(desired.ProviderNginx, b.Problems,
		section.Servers.At(), section.Listen.At(), section.Key.At(), section.Nginx.At())
	b.checkHetznerProtocols(balancer)

	settings := desired.HetznerBalancer{
		Type:           string(section.Type.Or(defaultHetznerBalancerType)),
		Location:       string(section.Location.V),
		LocationPinned: section.Location.Valid,
		BackendPort:    cmp.Or(int(b.section.Port.V), balancer.Port),
		Token:          b.Resolver.RegisterSecret(section.Token.V),
	}
	for _, instance := range b.service.Instances {
		server := b.hosts[instance.Server].Hetzner
		if server != nil {
			settings.Location = cmp.Or(settings.Location, server.Location)
		}
	}
	settings.Location = cmp.Or(settings.Location, string(b.File.Hetzner.Location.V))

	if len(b.service.Instances) > 0 {
		first := b.service.Instances[0]
		settings.BackendPort = first.Port
		settings.Private = first.Private
		b.checkHetznerTargets(first)
	}
	return settings
}

func (b *builder) checkHetznerProtocols(balancer *desired.Balancer) {
	section := b.section.Balancer.V
	readsHTTP := balancer.Protocol == desired.HTTP || balancer.Protocol == desired.TerminatedHTTPS
	if balancer.Protocol == desired.UDP {
		at := section.Protocol.Over(b.section.Protocol).At()
		b.Problems.Add(at, "Hetzner's balancers do not carry udp; use provider nginx")
	} else if readsHTTP && balancer.BackendProtocol != desired.HTTP {
		b.Problems.Add(section.BackendProtocol.At(), "behind %s, Hetzner's balancers speak only http; use provider nginx",
			balancer.Protocol)
	}
}

// checkHetznerTargets checks that all instances can be reached in the same way as the first.
func (b *builder) checkHetznerTargets(first desired.Instance) {
	at := b.section.Instances.At()
	var existingHost string
	privateCount := 0
	for _, instance := range b.service.Instances {
		if instance.Port != first.Port {
			b.Problems.Add(at,
				"a Hetzner balancer has one port for all its targets; give the instances the same, or use provider nginx")
		}
		if existingHost == "" && b.hosts[instance.Server].Hetzner == nil {
			existingHost = instance.Server
		}
		if instance.Private {
			privateCount++
		}
	}

	switch {
	case existingHost != "" && !b.section.Balancer.V.Token.IsSet():
		b.Problems.Add(at,
			"%s is an existing host, and Hetzner's balancers take no foreign address; "+
				"use provider nginx or, if it is a Hetzner server, give load_balancer.token for its project",
			existingHost)
	case existingHost != "" && privateCount > 0:
		b.Problems.Add(at,
			"a Hetzner balancer has private targets only on the cluster's own network, which %s is not on; "+
				"use public addresses, or provider nginx",
			existingHost)
	case privateCount > 0 && privateCount < len(b.service.Instances):
		b.Problems.Add(at, "only some of these servers have a public address; set ip: private")
	}
}
