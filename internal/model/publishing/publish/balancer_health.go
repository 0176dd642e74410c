package publish

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/text"
)

// PassingPorts is what a load balancer's own health checks say. It has a key for each [Backend.Target] that the load
// balancer has, with the ports of the listeners whose checks that backend passes.
type PassingPorts map[string][]int

// Failing names the servers that fail a load balancer's own health checks, and the ports of those checks.
type Failing struct {
	Servers []string
	Ports   []int
}

// IsEmpty reports whether all checks pass.
func (f Failing) IsEmpty() bool { return len(f.Servers) == 0 }

// String returns text such as "web-1, web-2 on port 443".
func (f Failing) String() string {
	if len(f.Ports) == 0 {
		return text.List(f.Servers)
	}
	return text.List(f.Servers) + " on " + DescribePorts(f.Ports)
}

// DescribePorts returns text such as "port 80" or "ports 80, 443".
func DescribePorts(ports []int) string {
	var numbers []string
	for _, port := range ports {
		numbers = append(numbers, strconv.Itoa(port))
	}
	if len(numbers) == 1 {
		return "port " + numbers[0]
	}
	return "ports " + text.List(numbers)
}

// Failing returns those of the backends that the load balancer has, and that fail the check of any of these ports.
func (p PassingPorts) Failing(backends []Backend, ports []int) Failing {
	var failing Failing
	for _, backend := range backends {
		passing, isPresent := p[backend.Target]
		for _, port := range ports {
			if isPresent && backend.Server != "" && !slices.Contains(passing, port) {
				failing.Servers = append(failing.Servers, backend.Server)
				failing.Ports = append(failing.Ports, port)
			}
		}
	}
	slices.Sort(failing.Ports)
	return Failing{Servers: slices.Compact(failing.Servers), Ports: slices.Compact(failing.Ports)}
}

// Unserved returns those of the ports on which none of the backends passes.
func (p PassingPorts) Unserved(backends []Backend, ports []int) []int {
	return slices.DeleteFunc(slices.Clone(ports), func(port int) bool {
		return slices.ContainsFunc(backends, func(backend Backend) bool { return slices.Contains(p[backend.Target], port) })
	})
}

// Handover is the removal of a backend, whose clients the others have to take.
type Handover struct {
	Old Backend
	// Remaining are the backends at the goal. Added are those of them that the request has only just added.
	Remaining []Backend
	Added     []Backend
	// Ports are those of the spec's listeners.
	Ports []int
}

// Blockers returns what has to pass before the old backend may go. Only the ports on which that one gets clients count.
//
// Each of them needs another backend that passes. Beyond that, the new backends have to pass, and all the included
// ones if the old server has left the service, since an earlier request may have added them. That is asked only if
// Slipway probes the instances itself. Otherwise an included instance may well have nothing on the port.
func (r BalancerRequest) Blockers(handover Handover, passing PassingPorts) Failing {
	ports := slices.DeleteFunc(slices.Clone(handover.Ports), func(port int) bool {
		return !slices.Contains(passing[handover.Old.Target], port)
	})
	others := slices.DeleteFunc(slices.Clone(handover.Remaining), handover.Old.sameTarget)

	failing := passing.Failing(others, passing.Unserved(others, ports))
	if !failing.IsEmpty() || !r.Health.Connects() {
		return failing
	}
	if handover.Old.Server != "" {
		return passing.Failing(handover.Added, ports)
	}

	isKept := func(backend Backend) bool {
		member := find(r.Members, func(member Member) bool { return member.Server == backend.Server })
		return member != nil && member.Membership == Kept
	}
	return passing.Failing(slices.DeleteFunc(others, isKept), ports)
}

// remainingServers returns the servers that get clients after the request. The provider cannot name one that has left
// the service, so those of before count for as long as it has any other backend. That keeps a run from deleting them.
func (r BalancerRequest) remainingServers(before []string, outcome Outcome) []string {
	if !outcome.HasOtherBackends {
		return outcome.Servers
	}

	isMember := func(name string) bool {
		hasName := func(member Member) bool { return member.Server == name || member.FormerName == name }
		return slices.ContainsFunc(r.Members, hasName)
	}
	servers := append(slices.DeleteFunc(slices.Clone(before), isMember), outcome.Servers...)
	slices.Sort(servers)
	return servers
}
