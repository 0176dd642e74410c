package services

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// Hetzner's limits on the cookie of sticky sessions.
const (
	minCookieLifetime = 30 * time.Second
	maxCookieLifetime = 24 * time.Hour
)

// hetznerBalancer converts the keys for the provider hetzner. The location defaults to that of the first instance that
// has one, and then to hetzner.location.
func (b *builder) hetznerBalancer(balancer *desired.Balancer, listeners []listener) desired.HetznerBalancer {
	section := b.section.Balancer.V
	refuseKeysOf(desired.ProviderNginx, b.Problems,
		section.Servers.At(), section.Listen.At(), section.Key.At(), section.Nginx.At())
	for _, l := range listeners {
		b.checkHetznerProtocols(l)
	}
	b.checkHetznerHTTPSettings(balancer, listeners)

	settings := desired.HetznerBalancer{
		Type:            string(section.Type.Or(desired.DefaultBalancerType)),
		Location:        string(section.Location.V),
		LocationPinned:  section.Location.Valid,
		BackendPort:     cmp.Or(int(b.section.Port.V), balancer.Port),
		Token:           b.Resolver.RegisterSecret(section.Token.V),
		Public:          section.Public.Pointer(),
		CookieName:      string(section.StickySessions.V.Cookie.Name.V),
		CookieLifetime:  schema.DurationOr(section.StickySessions.V.Cookie.Lifetime, 0),
		TypePinned:      section.Type.V == desired.DefaultBalancerType,
		AlgorithmPinned: section.Algorithm.V == desired.RoundRobin,
		TimeoutPinned:   time.Duration(b.section.Health.Timeout.V) == desired.DefaultProbeTimeout,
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
	if section.Public.Valid && !section.Public.V {
		b.checkPrivateOnly()
		settings.Private = true
	}
	return settings
}

func (b *builder) checkHetznerProtocols(l listener) {
	readsHTTP := l.Protocol == desired.HTTP || l.Protocol == desired.TerminatedHTTPS
	if l.Protocol == desired.UDP {
		b.Problems.Add(l.section.Protocol.At(), "Hetzner's balancers do not carry udp; use provider nginx")
	} else if readsHTTP && l.BackendProtocol != desired.HTTP {
		b.Problems.Add(l.section.BackendProtocol.At(), "behind %s, Hetzner's balancers speak only http; use provider nginx",
			l.Protocol)
	}
}

func (b *builder) checkHetznerHTTPSettings(balancer *desired.Balancer, listeners []listener) {
	section := b.section.Balancer.V
	canRedirect := func(l listener) bool { return l.Port == desired.HTTPSPort && l.Protocol == desired.TerminatedHTTPS }
	if balancer.Redirects() && !slices.ContainsFunc(listeners, canRedirect) {
		b.Problems.Add(section.RedirectHTTP.At(), "Hetzner redirects only to a terminated_https listener on port 443; "+
			"add one, or pass port 80 on and let the instances redirect")
	}

	readsHTTP := func(l listener) bool { return !l.IsStream() }
	if balancer.IsSticky() && !slices.ContainsFunc(listeners, readsHTTP) {
		b.Problems.Add(section.StickySessions.At(), "Hetzner's sticky sessions need a cookie; "+
			"give a listener the protocol http or terminated_https, or use provider nginx")
	}

	written := section.StickySessions.V.Cookie.Lifetime
	lifetime := time.Duration(written.V)
	if written.Valid && (lifetime < minCookieLifetime || lifetime > maxCookieLifetime || lifetime%time.Second != 0) {
		b.Problems.Add(written.At(), "Hetzner takes a cookie_lifetime of whole seconds, from 30s to 24h; change it")
	}
}

// checkPrivateOnly checks that a balancer with no public side can be on the cluster's network, with its targets.
func (b *builder) checkPrivateOnly() {
	section := b.section.Balancer.V
	at := section.Public.At()
	isPublic := func(instance desired.Instance) bool { return !instance.Private }
	switch {
	case b.cluster.Hetzner.Network == nil:
		b.Problems.Add(at, "a balancer with no public side needs a network; set hetzner.network, or remove this")
	case section.Token.IsSet():
		b.Problems.Add(at, "a balancer with no public side has to be in the cluster's own project; "+
			"remove load_balancer.token, or remove this")
	case slices.ContainsFunc(b.service.Instances, isPublic):
		b.Problems.Add(at, "a balancer with no public side cannot reach public addresses; "+
			"set instances.ip to private, or remove this")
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
