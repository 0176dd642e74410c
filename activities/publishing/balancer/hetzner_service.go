package balancer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// The balancer's own check notices a dead target long before the next sync does.
const (
	checkEvery   = 5 * time.Second
	checkRetries = 2
)

func (h *hetzner) wantedService(ctx context.Context) (hcloud.LoadBalancerService, error) {
	wanted := h.order.Balancer
	// Hetzner's https opens the connection, so passing it through is tcp.
	service := hcloud.LoadBalancerService{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP, ListenPort: wanted.Port, DestinationPort: wanted.Hetzner.BackendPort,
		HealthCheck: checkOf(h.order.Health, wanted.Hetzner.BackendPort),
	}
	if wanted.Protocol == desired.HTTP {
		service.Protocol = hcloud.LoadBalancerServiceProtocolHTTP
	}
	if wanted.Protocol != desired.TerminatedHTTPS {
		return service, nil
	}
	certificate, _, err := h.api.Certificate.Get(ctx, wanted.Certificate)
	if err == nil && certificate == nil {
		return service, credentials.Refuse("the project has no certificate %q; upload or order it at Hetzner first", wanted.Certificate)
	}
	service.Protocol, service.HTTP.Certificates = hcloud.LoadBalancerServiceProtocolHTTPS, []*hcloud.Certificate{certificate}
	return service, h.api.Classify("looking for the certificate", err)
}

func checkOf(health desired.Health, port int) hcloud.LoadBalancerServiceHealthCheck {
	timeout := max(time.Second, time.Duration(health.Timeout).Round(time.Second))
	check := hcloud.LoadBalancerServiceHealthCheck{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP, Port: cmp.Or(health.Port, port), Interval: max(checkEvery, timeout), Timeout: timeout, Retries: checkRetries,
	}
	if health.Type != desired.HealthHTTP && health.Type != desired.HealthHTTPS {
		return check
	}
	check.Protocol = hcloud.LoadBalancerServiceProtocolHTTP
	check.HTTP = &hcloud.LoadBalancerServiceHealthCheckHTTP{Domain: health.Host, Path: health.Path, TLS: health.Type == desired.HealthHTTPS}
	for _, status := range health.Statuses {
		check.HTTP.StatusCodes = append(check.HTTP.StatusCodes, strconv.Itoa(status))
	}
	if len(health.Statuses) == 0 {
		check.HTTP.StatusCodes = []string{"2??", "3??"}
	}
	return check
}

// listenerOf leaves out what the spec has no word for, such as sticky sessions, so that it can be set by hand.
func listenerOf(service hcloud.LoadBalancerService) publish.Listener {
	check := service.HealthCheck
	detail := fmt.Sprintln(service.DestinationPort, service.Proxyprotocol, check.Protocol, check.Port, check.Interval, check.Timeout, check.Retries)
	http := check.HTTP
	if http != nil && check.Protocol != hcloud.LoadBalancerServiceProtocolTCP {
		detail += fmt.Sprintf("%q %q %q %v %v", http.Domain, http.Path, http.Response, slices.Sorted(slices.Values(http.StatusCodes)), http.TLS)
	}
	for _, certificate := range service.HTTP.Certificates {
		detail += fmt.Sprint(" certificate ", certificate.ID)
	}
	return publish.Listener{Port: service.ListenPort, Protocol: string(service.Protocol), Detail: detail}
}

func additionOf(service hcloud.LoadBalancerService) hcloud.LoadBalancerAddServiceOpts {
	check := service.HealthCheck
	options := hcloud.LoadBalancerAddServiceOpts{
		Protocol: service.Protocol, ListenPort: &service.ListenPort, DestinationPort: &service.DestinationPort, Proxyprotocol: new(false),
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: check.Protocol, Port: &check.Port, Interval: &check.Interval, Timeout: &check.Timeout, Retries: &check.Retries,
		},
	}
	certificates := service.HTTP.Certificates
	if len(certificates) > 0 {
		options.HTTP = &hcloud.LoadBalancerAddServiceOptsHTTP{Certificates: certificates}
	}
	http := check.HTTP
	if http != nil {
		options.HealthCheck.HTTP = &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{Domain: &http.Domain, Path: &http.Path, StatusCodes: http.StatusCodes, TLS: &http.TLS}
	}
	return options
}

func correctionOf(service hcloud.LoadBalancerService) hcloud.LoadBalancerUpdateServiceOpts {
	added := additionOf(service)
	check := added.HealthCheck
	options := hcloud.LoadBalancerUpdateServiceOpts{
		Protocol: added.Protocol, DestinationPort: added.DestinationPort, Proxyprotocol: added.Proxyprotocol, HTTP: (*hcloud.LoadBalancerUpdateServiceOptsHTTP)(added.HTTP),
		HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
			Protocol: check.Protocol, Port: check.Port, Interval: check.Interval, Timeout: check.Timeout, Retries: check.Retries,
			HTTP: (*hcloud.LoadBalancerUpdateServiceOptsHealthCheckHTTP)(check.HTTP),
		},
	}
	http := options.HealthCheck.HTTP
	if http != nil {
		http.Response = new("")
	}
	return options
}
