package services

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// balancer returns nil if the service has no load balancer.
func (b *builder) balancer() *desired.Balancer {
	if !b.section.Balancer.Valid {
		return nil
	}
	section := b.section.Balancer.V
	at := b.section.Balancer.At()

	balancer := &desired.Balancer{
		Provider:     desired.Provider(section.Provider.V),
		Name:         balancerName(section.Name.Or(desired.HetznerName(b.cluster.Name, b.service.Name))),
		Algorithm:    string(section.Algorithm.Or(desired.RoundRobin)),
		RedirectHTTP: section.RedirectHTTP.Pointer(),
	}
	if balancer.Name == "" {
		b.Problems.Add(section.Name.At(), "%q has no letter or digit to make a name of; write one like shop-front",
			section.Name.V)
	}
	if section.StickySessions.Valid {
		balancer.StickySessions = new(section.StickySessions.V.Enabled)
	}

	listeners := b.listeners()
	setListeners(balancer, listeners)
	b.setCertificates(balancer, listeners)
	b.checkRedirect(balancer, listeners)

	switch {
	case balancer.Provider == desired.ProviderHetzner:
		balancer.Hetzner = b.hetznerBalancer(balancer, listeners)
	case balancer.Provider == desired.ProviderNginx:
		balancer.Nginx = b.nginx(balancer, listeners)
	case !section.Provider.IsSet():
		b.Problems.Add(at, "this balancer has no provider; add hetzner or nginx")
	}
	return balancer
}

// balancerName reduces a name to lower-case letters and digits, with single hyphens between. A name that is then too
// long is cut, and ends in a hash of the whole.
func balancerName(written string) string {
	const hashLength = 8
	isSeparator := func(r rune) bool { return !strings.ContainsRune(schema.LowerAlphanumeric, r) }
	name := strings.Join(strings.FieldsFunc(strings.ToLower(written), isSeparator), "-")
	if len(name) <= schema.MaxNameLength {
		return name
	}

	hash := string(digest.Of([]byte(name)))
	start := name[:schema.MaxNameLength-len("-")-hashLength]
	return strings.TrimSuffix(start, "-") + "-" + hash[len(hash)-hashLength:]
}

// checkBalancerConflict refuses a balancer that has the name or the socket of another service's.
func (b *builder) checkBalancerConflict(other desired.Service) {
	balancer := b.service.Balancer
	if balancer == nil || other.Balancer == nil {
		return
	}
	section := b.section.Balancer
	if balancer.Name == other.Balancer.Name {
		at := cmp.Or(section.V.Name.At(), section.At())
		b.Problems.Add(at, "the balancers of %s and %s would both be named %s; give one another load_balancer.name",
			other.Name, b.service.Name, balancer.Name)
	}

	runsOther := func(server string) bool { return slices.Contains(other.NginxServers, server) }
	shared := slices.IndexFunc(b.service.NginxServers, runsOther)
	port := balancer.SharedPort(*other.Balancer)
	if shared >= 0 && port != 0 {
		b.Problems.Add(b.portAt(port), "%s and %s would both listen on port %d of %s; give one another port",
			other.Name, b.service.Name, port, b.service.NginxServers[shared])
	}
}
