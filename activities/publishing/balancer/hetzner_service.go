package balancer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"k8s.io/utils/ptr"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// Hetzner calls a listener a service. This file converts between the two.

// The load balancer's own health check notices a dead target long before the next sync does.
const (
	hetznerCheckInterval = 5 * time.Second
	hetznerCheckRetries  = 2
)

// newHetznerService returns the service for a listener, without certificates. actual is the service that the load
// balancer has on that port, or the zero value. What the spec does not mention is taken from there.
func newHetznerService(
	request publish.BalancerRequest, listener desired.Listener, actual hcloud.LoadBalancerService,
) hcloud.LoadBalancerService {
	spec := request.Balancer
	service := hcloud.LoadBalancerService{
		Protocol:        hetznerProtocol(listener.Protocol),
		ListenPort:      listener.Port,
		DestinationPort: cmp.Or(listener.BackendPort, spec.Hetzner.BackendPort),
		Proxyprotocol:   ptr.Deref(listener.ProxyProtocol, actual.Proxyprotocol),
		HealthCheck:     hetznerHealthCheck(request, listener, actual.HealthCheck),
	}
	if service.Protocol == hcloud.LoadBalancerServiceProtocolTCP {
		return service
	}

	service.HTTP = hcloud.LoadBalancerServiceHTTP{
		StickySessions: ptr.Deref(spec.StickySessions, actual.HTTP.StickySessions),
		CookieName:     cmp.Or(spec.Hetzner.CookieName, actual.HTTP.CookieName),
		CookieLifetime: cmp.Or(time.Duration(spec.Hetzner.CookieLifetime), actual.HTTP.CookieLifetime),
		TimeoutIdle:    actual.HTTP.TimeoutIdle,
	}
	service.HTTP.RedirectHTTP = redirectsTo(listener, spec, actual)
	return service
}

// redirectsTo reports whether a listener is to have the redirect from port 80.
func redirectsTo(listener desired.Listener, spec desired.Balancer, actual hcloud.LoadBalancerService) bool {
	takesHTTPPort := func(other desired.Listener) bool { return other.Port == desired.HTTPPort }
	switch {
	case listener.Protocol != desired.TerminatedHTTPS || slices.ContainsFunc(spec.AllListeners(), takesHTTPPort):
		return false
	case spec.RedirectHTTP == nil:
		return actual.HTTP.RedirectHTTP
	default:
		return spec.Redirects() && listener.Port == desired.HTTPSPort
	}
}

// hetznerProtocol maps HTTPS to tcp, since Hetzner's https always terminates TLS.
func hetznerProtocol(protocol desired.Protocol) hcloud.LoadBalancerServiceProtocol {
	switch protocol {
	case desired.HTTP:
		return hcloud.LoadBalancerServiceProtocolHTTP
	case desired.TerminatedHTTPS:
		return hcloud.LoadBalancerServiceProtocolHTTPS
	default:
		return hcloud.LoadBalancerServiceProtocolTCP
	}
}

// hetznerHealthCheck returns an HTTP check only for the port that the service's health check is about. It does not if
// that port expects the PROXY header, which Hetzner does not promise to send with a check.
func hetznerHealthCheck(
	request publish.BalancerRequest, listener desired.Listener, actual hcloud.LoadBalancerServiceHealthCheck,
) hcloud.LoadBalancerServiceHealthCheck {
	health := request.Health
	spec := request.Balancer

	// Hetzner counts in whole seconds.
	timeout := max(time.Second, time.Duration(health.Timeout).Round(time.Second))
	if time.Duration(health.Timeout) == desired.DefaultProbeTimeout && !spec.Hetzner.TimeoutPinned {
		timeout = cmp.Or(actual.Timeout, timeout)
	}
	check := hcloud.LoadBalancerServiceHealthCheck{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP,
		Port:     cmp.Or(health.Port, listener.BackendPort, spec.Hetzner.BackendPort),
		Interval: cmp.Or(actual.Interval, hetznerCheckInterval),
		Timeout:  timeout,
		Retries:  cmp.Or(actual.Retries, hetznerCheckRetries),
	}
	if timeout != actual.Timeout {
		check.Interval = max(check.Interval, timeout)
	}

	isHTTP := health.Type == desired.HealthHTTP || health.Type == desired.HealthHTTPS
	isProbedPort := check.Port == cmp.Or(health.Port, spec.Hetzner.BackendPort)
	if !isHTTP || !isProbedPort || spec.SendsProxyHeaderTo(check.Port, spec.Hetzner.BackendPort) {
		return check
	}

	check.Protocol = hcloud.LoadBalancerServiceProtocolHTTP
	check.HTTP = &hcloud.LoadBalancerServiceHealthCheckHTTP{
		Domain:      health.Host,
		Path:        health.Path,
		TLS:         health.Type == desired.HealthHTTPS,
		StatusCodes: hetznerStatusCodes(health.Statuses),
	}
	if actual.HTTP != nil {
		check.HTTP.Response = actual.HTTP.Response
	}
	return check
}

func hetznerStatusCodes(statuses []int) []string {
	if len(statuses) == 0 {
		return []string{"2??", "3??"}
	}

	var codes []string
	for _, status := range statuses {
		codes = append(codes, strconv.Itoa(status))
	}
	return codes
}

func hetznerListener(service hcloud.LoadBalancerService) publish.Listener {
	check := service.HealthCheck
	detail := fmt.Sprintln(check.Protocol, check.Port, check.Interval, check.Timeout, check.Retries)

	http := check.HTTP
	if http != nil && check.Protocol != hcloud.LoadBalancerServiceProtocolTCP {
		statusCodes := slices.Sorted(slices.Values(http.StatusCodes))
		detail += fmt.Sprintf("%q %q %v %v\n", http.Domain, http.Path, statusCodes, http.TLS)
	}

	listener := publish.Listener{
		Port:          service.ListenPort,
		Protocol:      string(service.Protocol),
		BackendPort:   service.DestinationPort,
		ProxyProtocol: service.Proxyprotocol,
		Detail:        detail,
	}
	if service.Protocol == hcloud.LoadBalancerServiceProtocolTCP {
		return listener
	}

	settings := service.HTTP
	var certificates []int64
	for _, certificate := range settings.Certificates {
		certificates = append(certificates, certificate.ID)
	}
	slices.Sort(certificates)
	listener.Detail += fmt.Sprintln(settings.StickySessions, settings.CookieName, settings.CookieLifetime, certificates)
	if settings.RedirectHTTP {
		listener.RedirectPort = desired.HTTPPort
	}
	return listener
}

func hetznerAddServiceOpts(service hcloud.LoadBalancerService) hcloud.LoadBalancerAddServiceOpts {
	check := service.HealthCheck
	options := hcloud.LoadBalancerAddServiceOpts{
		Protocol:        service.Protocol,
		ListenPort:      &service.ListenPort,
		DestinationPort: &service.DestinationPort,
		Proxyprotocol:   &service.Proxyprotocol,
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: check.Protocol,
			Port:     &check.Port,
			Interval: &check.Interval,
			Timeout:  &check.Timeout,
			Retries:  &check.Retries,
		},
	}

	if service.Protocol != hcloud.LoadBalancerServiceProtocolTCP {
		options.HTTP = &hcloud.LoadBalancerAddServiceOptsHTTP{
			StickySessions: &service.HTTP.StickySessions,
			CookieName:     unlessZero(service.HTTP.CookieName),
			CookieLifetime: unlessZero(service.HTTP.CookieLifetime),
			TimeoutIdle:    unlessZero(service.HTTP.TimeoutIdle),
		}
	}
	if service.Protocol == hcloud.LoadBalancerServiceProtocolHTTPS {
		options.HTTP.Certificates = service.HTTP.Certificates
		options.HTTP.RedirectHTTP = &service.HTTP.RedirectHTTP
	}
	if check.HTTP != nil {
		options.HealthCheck.HTTP = &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{
			Domain:      &check.HTTP.Domain,
			Path:        &check.HTTP.Path,
			Response:    unlessZero(check.HTTP.Response),
			StatusCodes: check.HTTP.StatusCodes,
			TLS:         &check.HTTP.TLS,
		}
	}
	return options
}

// unlessZero returns nil for the zero value, which leaves the field to Hetzner.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func hetznerUpdateServiceOpts(service hcloud.LoadBalancerService) hcloud.LoadBalancerUpdateServiceOpts {
	add := hetznerAddServiceOpts(service)
	check := add.HealthCheck
	return hcloud.LoadBalancerUpdateServiceOpts{
		Protocol:        add.Protocol,
		DestinationPort: add.DestinationPort,
		Proxyprotocol:   add.Proxyprotocol,
		HTTP:            (*hcloud.LoadBalancerUpdateServiceOptsHTTP)(add.HTTP),
		HealthCheck: &hcloud.LoadBalancerUpdateServiceOptsHealthCheck{
			Protocol: check.Protocol,
			Port:     check.Port,
			Interval: check.Interval,
			Timeout:  check.Timeout,
			Retries:  check.Retries,
			HTTP:     (*hcloud.LoadBalancerUpdateServiceOptsHealthCheckHTTP)(check.HTTP),
		},
	}
}

// serviceOn returns the service on a port, or the zero value.
func serviceOn(services []hcloud.LoadBalancerService, port int) hcloud.LoadBalancerService {
	for _, service := range services {
		if service.ListenPort == port {
			return service
		}
	}
	return hcloud.LoadBalancerService{}
}

func hasServiceOn(services []hcloud.LoadBalancerService, port int) bool {
	isOnPort := func(service hcloud.LoadBalancerService) bool { return service.ListenPort == port }
	return slices.ContainsFunc(services, isOnPort)
}
