package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// chooseAsListed is choose for words whose usual spelling has underscores or capitals.
func chooseAsListed[T choice](target *T, data []byte) error {
	choices, fold := (*target).choices(), strings.NewReplacer("_", "-").Replace
	i := slices.IndexFunc(choices, func(word string) bool { return strings.EqualFold(fold(word), fold(string(data))) })
	if i < 0 {
		return fmt.Errorf("%q is not one of the choices%s", data, text.Suggest(string(data), choices))
	}
	*target = T(choices[i])
	return nil
}

type zoneProvider string

func (zoneProvider) choices() []string                  { return []string{"hetzner", "rfc2136"} }
func (z *zoneProvider) UnmarshalText(data []byte) error { return chooseAsListed(z, data) }
func (z zoneProvider) Schema() document.Schema          { return enumOf(z) }

type tsigAlgorithm string

func (tsigAlgorithm) choices() []string {
	return []string{"hmac-sha256", "hmac-sha1", "hmac-sha224", "hmac-sha384", "hmac-sha512"}
}
func (t *tsigAlgorithm) UnmarshalText(data []byte) error { return chooseAsListed(t, data) }
func (t tsigAlgorithm) Schema() document.Schema          { return enumOf(t) }

type serviceProtocol string

func (serviceProtocol) choices() []string {
	return []string{"tcp", "udp", "http", "https", "terminated_https"}
}
func (s *serviceProtocol) UnmarshalText(data []byte) error { return chooseAsListed(s, data) }
func (s serviceProtocol) Schema() document.Schema          { return enumOf(s) }

type healthType string

func (healthType) choices() []string                  { return []string{"tcp", "http", "https", "heartbeat", "none"} }
func (h *healthType) UnmarshalText(data []byte) error { return chooseAsListed(h, data) }
func (h healthType) Schema() document.Schema          { return enumOf(h) }

type probeRoute string

func (probeRoute) choices() []string                  { return []string{"direct", "ssh"} }
func (p *probeRoute) UnmarshalText(data []byte) error { return chooseAsListed(p, data) }
func (p probeRoute) Schema() document.Schema          { return enumOf(p) }

type balancerProvider string

func (balancerProvider) choices() []string                  { return []string{"hetzner", "nginx"} }
func (b *balancerProvider) UnmarshalText(data []byte) error { return chooseAsListed(b, data) }
func (b balancerProvider) Schema() document.Schema          { return enumOf(b) }

type balancerAlgorithm string

func (balancerAlgorithm) choices() []string                  { return []string{"round_robin", "least_connections"} }
func (b *balancerAlgorithm) UnmarshalText(data []byte) error { return chooseAsListed(b, data) }
func (b balancerAlgorithm) Schema() document.Schema          { return enumOf(b) }

type recordMode string

func (recordMode) choices() []string                  { return []string{"load_balancer", "direct", "direct_multi"} }
func (r *recordMode) UnmarshalText(data []byte) error { return chooseAsListed(r, data) }
func (r recordMode) Schema() document.Schema          { return enumOf(r) }

type recordType string

func (recordType) choices() []string                  { return []string{"A", "AAAA"} }
func (r *recordType) UnmarshalText(data []byte) error { return chooseAsListed(r, data) }
func (r recordType) Schema() document.Schema          { return enumOf(r) }

type whenEmpty string

func (whenEmpty) choices() []string                  { return []string{"withdraw", "keep"} }
func (w *whenEmpty) UnmarshalText(data []byte) error { return chooseAsListed(w, data) }
func (w whenEmpty) Schema() document.Schema          { return enumOf(w) }
