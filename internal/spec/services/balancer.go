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
	port := section.Port.Over(b.section.Port)

	balancer := &desired.Balancer{
		Provider:    desired.Provider(section.Provider.V),
		Name:        balancerName(section.Name.Or(desired.HetznerName(b.cluster.Name, b.service.Name))),
		Port:        int(port.V),
		Protocol:    desired.Protocol(section.Protocol.Over(b.section.Protocol).Or("tcp")),
		Algorithm:   string(section.Algorithm.Or("round_robin")),
		Certificate: section.Certificate.V,
	}
	if balancer.Name == "" {
		b.Problems.Add(section.Name.At(), "%q has no letter or digit to make a name of; write one like shop-front",
			section.Name.V)
	}
	if !port.IsSet() {
		b.Problems.Add(at, "this balancer has no port to listen on; add one here, or to the service")
	}
	balancer.BackendProtocol = b.backendProtocol(balancer.Protocol)

	terminatesTLS := balancer.Protocol == desired.TerminatedHTTPS
	certificateAt := cmp.Or(section.Certificate.At(), section.Key.At())
	if terminatesTLS && balancer.Certificate == "" {
		b.Problems.Add(at,
			"terminated_https needs a certificate: its name at Hetzner, or for nginx its path on the servers")
	} else if !terminatesTLS && certificateAt.Line > 0 {
		b.Problems.Add(certificateAt, "only protocol terminated_https uses a certificate; set that, or remove this")
	}

	switch {
	case balancer.Provider == desired.ProviderHetzner:
		balancer.Hetzner = b.hetznerBalancer(balancer)
	case balancer.Provider == desired.ProviderNginx:
		balancer.Nginx = b.nginx(balancer)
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

func (b *builder) backendProtocol(listener desired.Protocol) desired.Protocol {
	// The first of each list is the default.
	allowedByListener := map[desired.Protocol][]desired.Protocol{
		desired.TCP:             {desired.TCP, desired.HTTP, desired.HTTPS},
		desired.UDP:             {desired.UDP},
		desired.HTTP:            {desired.HTTP, desired.HTTPS},
		desired.HTTPS:           {desired.HTTPS, desired.TCP},
		desired.TerminatedHTTPS: {desired.HTTP, desired.HTTPS, desired.TCP},
	}
	allowed := allowedByListener[listener]
	written := b.section.Balancer.V.BackendProtocol
	if !written.Valid {
		return allowed[0]
	}

	backend := desired.Protocol(written.V)
	if !slices.Contains(allowed, backend) {
		choices := strings.Join(schema.Strings(allowed), ", ")
		b.Problems.Add(written.At(), "a %s listener cannot have %s backends; choose from %s", listener, backend, choices)
	}
	return backend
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
	if shared >= 0 && balancer.SharesPort(*other.Balancer) {
		at := cmp.Or(section.V.Port.At(), section.At())
		b.Problems.Add(at, "%s and %s would both listen on port %d of %s; give one another load_balancer.port",
			other.Name, b.service.Name, balancer.Port, b.service.NginxServers[shared])
	}
}
