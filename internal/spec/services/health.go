package services

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

const (
	maxProbeTimeout   = time.Minute
	defaultHealthWait = 2 * time.Minute
	maxStatuses       = 20
)

func (b *builder) health() desired.Health {
	section := b.section.Health
	httpKeyAt := cmp.Or(section.Path.At(), section.Host.At(), section.Statuses.At())
	hasHTTPKeys := httpKeyAt.Line > 0

	health := desired.Health{
		Type:    b.healthType(hasHTTPKeys),
		Port:    int(section.Port.V),
		Host:    string(section.Host.V),
		Via:     string(section.Via.V),
		Timeout: schema.DurationOr(section.Timeout, desired.DefaultProbeTimeout),
		Wait:    schema.DurationOr(section.Wait, defaultHealthWait),
	}
	for _, status := range section.Statuses.V {
		health.Statuses = append(health.Statuses, int(status))
	}
	if health.Type == desired.HealthHTTP || health.Type == desired.HealthHTTPS {
		health.Path = string(section.Path.Or("/"))
	} else if hasHTTPKeys {
		b.Problems.Add(httpKeyAt,
			"path, host and statuses are for a health type of http or https; remove them, or change the type")
	}

	if len(health.Statuses) > maxStatuses {
		b.Problems.Add(section.Statuses.At(), "over the limit of %d statuses; remove some", maxStatuses)
	}
	if time.Duration(health.Timeout) > maxProbeTimeout {
		b.Problems.Add(section.Timeout.At(), "a probe may take 1m at most; for a slow start, raise health.wait")
	}
	return health
}

// healthType defaults to a probe that suits the instances' protocol, unless the probe has a port of its own.
func (b *builder) healthType(hasHTTPKeys bool) desired.HealthType {
	section := b.section.Health
	protocol := b.instanceProtocol()
	probesInstancePort := !section.Port.IsSet()
	switch {
	case section.Type.Valid:
		return desired.HealthType(section.Type.V)
	case hasHTTPKeys && protocol == desired.HTTPS && probesInstancePort:
		return desired.HealthHTTPS
	case hasHTTPKeys:
		return desired.HealthHTTP
	case protocol == desired.UDP && probesInstancePort:
		return desired.HealthNone
	}
	return desired.HealthTCP
}

// instanceProtocol is what the balancer speaks to the instances' own port. If that is plain TCP, or if no listener
// leads there, the service's own protocol says more.
func (b *builder) instanceProtocol() desired.Protocol {
	balancer := b.service.Balancer
	leadsToInstances := func(listener desired.Listener) bool { return listener.BackendPort == 0 }
	isKnown := balancer != nil && slices.ContainsFunc(balancer.AllListeners(), leadsToInstances)
	if isKnown && balancer.BackendProtocol != desired.TCP {
		return balancer.BackendProtocol
	}
	return desired.Protocol(b.section.Protocol.Or("tcp"))
}
