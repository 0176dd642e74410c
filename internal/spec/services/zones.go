package services

import (
	"cmp"

	"golang.org/x/net/publicsuffix"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// convertZones returns the zones of the top-level dns section, by their normalized names.
func convertZones(in *source.Input) map[string]desired.DNSZone {
	zones := map[string]desired.DNSZone{}
	for _, entry := range in.File.DNS {
		name := string(schema.ParseKey[schema.DomainName]("zone", entry.Key, entry.At, in.Problems))
		if _, isDuplicate := zones[name]; isDuplicate {
			in.Problems.Add(entry.At, "zone %s is defined twice, since capitals and a last dot make no difference; keep one",
				name)
		}

		switch desired.Provider(entry.V.Provider.V) {
		case desired.ProviderHetzner:
			zones[name] = convertHetznerZone(in, name, entry)
		case desired.ProviderRFC2136:
			zones[name] = convertRFC2136Zone(in, name, entry)
		default:
			// The zone is kept, so that its records are not also reported.
			zones[name] = desired.DNSZone{Name: name}
			if !entry.V.Provider.IsSet() {
				in.Problems.Add(entry.At, "zone %s has no provider; add hetzner or rfc2136", name)
			}
		}
	}
	return zones
}

func convertHetznerZone(in *source.Input, name string, entry document.Entry[schema.DNSZone]) desired.DNSZone {
	section := entry.V
	refuseKeysOf(desired.ProviderRFC2136, in.Problems, section.Server.At(), section.TSIG.At())

	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	if err == nil && domain != name {
		in.Problems.Add(entry.At, "Hetzner has zones only for whole domains; use zone %s, and put the rest into dns.name",
			domain)
	}
	return desired.DNSZone{
		Name:     name,
		Provider: desired.ProviderHetzner,
		Secret:   in.Resolver.RegisterSecret(section.Token.V),
	}
}

func convertRFC2136Zone(in *source.Input, name string, entry document.Entry[schema.DNSZone]) desired.DNSZone {
	section := entry.V
	key := section.TSIG.V
	refuseKeysOf(desired.ProviderHetzner, in.Problems, section.Token.At())

	if !section.Server.IsSet() {
		in.Problems.Add(entry.At, "zone %s has no server to send updates to; add its primary, like server: 192.0.2.53",
			name)
	}
	if !key.Name.IsSet() || !key.Secret.IsSet() {
		at := cmp.Or(section.TSIG.At(), entry.At)
		in.Problems.Add(at, "zone %s needs a key to sign updates with; write tsig: {name: NAME, secret: {env: VARIABLE}}",
			name)
	}
	return desired.DNSZone{
		Name:      name,
		Provider:  desired.ProviderRFC2136,
		Server:    string(section.Server.V),
		Secret:    in.Resolver.RegisterSecret(key.Secret.V),
		KeyName:   string(key.Name.V),
		Algorithm: string(key.Algorithm.Or("hmac-sha256")),
	}
}
