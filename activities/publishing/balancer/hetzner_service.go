package balancer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// Hetzner calls a listener a service. This file converts between the two.

// The load balancer's own health check notices a dead target long before the next sync does.
const (
	hetznerCheckInterval = 5 * time.Second
	hetznerCheckRetries  = 2
)

// newHetznerService returns the service for a load balancer's spec, without its certificate.
func newHetznerService(spec desired.Balancer, health desired.Health) hcloud.LoadBalancerService {
	return hcloud.LoadBalancerService{
		Protocol:        hetznerProtocol(spec.Protocol),
		ListenPort:      spec.Port,
		DestinationPort: spec.Hetzner.BackendPort,
		HealthCheck:     hetznerHealthCheck(health, spec.Hetzner.BackendPort),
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

// hetznerHealthCheck returns a TCP check for every type of health but HTTP and HTTPS.
func hetznerHealthCheck(health desired.Health, backendPort int) hcloud.LoadBalancerServiceHealthCheck {
	// Hetzner counts in whole seconds.
	timeout := max(time.Second, time.Duration(health.Timeout).Round(time.Second))
	check := hcloud.LoadBalancerServiceHealthCheck{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP,
		Port:     cmp.Or(health.Port, backendPort),
		Interval: max(hetznerCheckInterval, timeout),
		Timeout:  timeout,
		Retries:  hetznerCheckRetries,
	}
	if health.Type != desired.HealthHTTP && health.Type != desired.HealthHTTPS {
		return check
	}

	check.Protocol = hcloud.LoadBalancerServiceProtocolHTTP
	check.HTTP = &hcloud.LoadBalancerServiceHealthCheckHTTP{
		Domain:      health.Host,
		Path:        health.Path,
		TLS:         health.Type == desired.HealthHTTPS,
		StatusCodes: hetznerStatusCodes(health.Statuses),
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

// hetznerListener leaves out the settings that the spec has no key for, such as sticky sessions. They can then be set
// by hand, and do not count as drift.
func hetznerListener(service hcloud.LoadBalancerService) publish.Listener {
	check := service.HealthCheck
	detail := fmt.Sprintln(service.DestinationPort, service.Proxyprotocol,
		check.Protocol, check.Port, check.Interval, check.Timeout, check.Retries)

	http := check.HTTP
	if http != nil && check.Protocol != hcloud.LoadBalancerServiceProtocolTCP {
		statusCodes := slices.Sorted(slices.Values(http.StatusCodes))
		detail += fmt.Sprintf("%q %q %q %v %v", http.Domain, http.Path, http.Response, statusCodes, http.TLS)
	}
	for _, certificate := range service.HTTP.Certificates {
		detail += fmt.Sprint(" certificate ", certificate.ID)
	}

	return publish.Listener{Port: service.ListenPort, Protocol: string(service.Protocol), Detail: detail}
}

func hetznerAddServiceOpts(service hcloud.LoadBalancerService) hcloud.LoadBalancerAddServiceOpts {
	check := service.HealthCheck
	options := hcloud.LoadBalancerAddServiceOpts{
		Protocol:        service.Protocol,
		ListenPort:      &service.ListenPort,
		DestinationPort: &service.DestinationPort,
		Proxyprotocol:   new(false),
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: check.Protocol,
			Port:     &check.Port,
			Interval: &check.Interval,
			Timeout:  &check.Timeout,
			Retries:  &check.Retries,
		},
	}

	if len(service.HTTP.Certificates) > 0 {
		options.HTTP = &hcloud.LoadBalancerAddServiceOptsHTTP{Certificates: service.HTTP.Certificates}
	}
	if check.HTTP != nil {
		options.HealthCheck.HTTP = &hcloud.LoadBalancerAddServiceOptsHealthCheckHTTP{
			Domain:      &check.HTTP.Domain,
			Path:        &check.HTTP.Path,
			StatusCodes: check.HTTP.StatusCodes,
			TLS:         &check.HTTP.TLS,
		}
	}
	return options
}

func hetznerUpdateServiceOpts(service hcloud.LoadBalancerService) hcloud.LoadBalancerUpdateServiceOpts {
	add := hetznerAddServiceOpts(service)
	check := add.HealthCheck
	options := hcloud.LoadBalancerUpdateServiceOpts{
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

	// An update keeps what it does not mention, so an expected response that was set by hand has to be cleared.
	if options.HealthCheck.HTTP != nil {
		options.HealthCheck.HTTP.Response = new("")
	}
	return options
}
