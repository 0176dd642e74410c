package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Source names what is published: a desired state, and the credentials to publish it with.
type Source struct {
	// Desired is empty if nothing is to be published.
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
}

// State is the state of a cluster's Publisher workflow.
type State struct {
	ownership.Owner
	Source
	// NewestCredentials are those of the last apply or destroy, even if that run failed right after its start.
	NewestCredentials digest.Digest `json:"newest_credentials,omitempty"`
	// ApplyInProgress is true from the start of an apply until it publishes its desired state, or ends.
	ApplyInProgress bool `json:"expecting,omitempty"`
	// Services are sorted by name.
	Services []Service `json:"services,omitempty"`
	// LoadBalancers and Records track every resource that Slipway has created, or may have created, until it is known
	// to be gone.
	LoadBalancers []LoadBalancer `json:"load_balancers,omitempty"`
	Records       []DNSRecord    `json:"records,omitempty"`
	// DrainMarks name the servers that a run has taken out of service.
	DrainMarks []DrainMark `json:"drain_marks,omitempty"`
	// DrainingServers have been deregistered, but clients may still be connected to them.
	DrainingServers []DrainingServer `json:"departures,omitempty"`
	// IgnoredHeartbeat says why the last unusable heartbeat was ignored.
	IgnoredHeartbeat string `json:"ignored_heartbeat,omitempty"`
	// PendingHeartbeats arrived during an apply, possibly for instances that are not published yet.
	PendingHeartbeats []ReceivedHeartbeat `json:"unplaced_heartbeats,omitempty"`
	// DiscoveredEpoch is the last epoch at which the Hetzner project was searched for the resources of a lost state.
	DiscoveredEpoch int `json:"stocked,omitempty"`
	// Approval says what may be deleted.
	Approval *Approval `json:"approval,omitempty"`
	// Protected names the services that had protect set in the last apply, even if that apply did not get to publish.
	Protected []string `json:"protected,omitempty"`
	Uptime    Uptime   `json:"uptime,omitzero"`
	// Suspended is true from a recovery of the cluster's state until the next apply or destroy.
	Suspended bool `json:"suspended,omitempty"`

	// noCredentialFallback is true if the next pass must not fall back to a resource's previous credentials.
	noCredentialFallback bool
	// retriesCertificates is true if the next pass retries the managed certificates that have failed. Other passes do
	// not, since Let's Encrypt allows only a few failures an hour.
	retriesCertificates bool
	// isForecast is true in the copy of the state on which a plan is made.
	isForecast bool
}

// Service is the state of one service after the last pass that covered it.
type Service struct {
	Name string `json:"name"`
	// FormerName is the name from before a rename, which heartbeats may still use.
	FormerName string `json:"formerly,omitempty"`
	// UsesHeartbeats is true if the service's health comes from heartbeats and not from probes.
	UsesHeartbeats bool       `json:"pushed,omitempty"`
	Instances      []Instance `json:"instances,omitempty"`
	Errors         []string   `json:"errors,omitempty"`
	ObservedAt     time.Time  `json:"observed_at"`
}

// IsEmpty reports whether the state tracks no load balancer and no DNS record.
func (s *State) IsEmpty() bool {
	return len(s.LoadBalancers) == 0 && len(s.Records) == 0
}

// IsIdle reports whether the Publisher workflow has nothing left to do, and may end.
func (s *State) IsIdle() bool {
	return s.IsEmpty() && s.Desired == "" && !s.ApplyInProgress
}

// NeedsWorkflow reports whether a request that brings this source is a reason to start the Publisher workflow.
// A cluster that publishes nothing has no such workflow, unless resources of a lost state may have to be discovered.
func (s *State) NeedsWorkflow(source Source) bool {
	canDiscover := source.Credentials != "" && s.needsDiscovery()
	return !s.IsIdle() || source.Desired != "" || canDiscover
}

// HasErrors reports whether any service or resource failed when it was last reconciled.
func (s *State) HasErrors() bool {
	serviceFailed := slices.ContainsFunc(s.Services, func(service Service) bool { return len(service.Errors) > 0 })
	balancerFailed := slices.ContainsFunc(s.LoadBalancers, func(lb LoadBalancer) bool { return lb.Error != "" })
	recordFailed := slices.ContainsFunc(s.Records, func(record DNSRecord) bool { return record.Error != "" })
	return serviceFailed || balancerFailed || recordFailed
}

// Switch makes source the published one. The next pass acts on it. A nil approval allows every deletion.
func (s *State) Switch(source Source, approval *Approval) {
	s.Source = source
	s.NewestCredentials = cmp.Or(source.Credentials, s.NewestCredentials)
	s.Approval = approval
	s.ApplyInProgress = false
	s.Suspended = false
	s.IgnoredHeartbeat = ""
	s.RequireCredentials()
	s.retriesCertificates = true

	for i := range s.LoadBalancers {
		s.LoadBalancers[i].Precreated = false
	}
}

// Suspend stops all passes until the next Switch. A recovery of the cluster's state calls it: another copy of the
// state may have published something newer, so this copy's desired state is dropped. The resources stay tracked.
func (s *State) Suspend() {
	s.Suspended = true
	s.Desired = ""
	s.ApplyInProgress = false
	s.RevokeApproval()
	s.DrainMarks = nil
}

// Blobs returns the digests of the stored values that the publisher still needs, sorted.
func (s *State) Blobs() []digest.Digest {
	blobs := []digest.Digest{s.Desired, s.Credentials, s.NewestCredentials}
	for _, lb := range s.LoadBalancers {
		blobs = append(blobs, lb.Credentials)
	}
	for _, record := range s.Records {
		blobs = append(blobs, record.Credentials)
	}

	slices.Sort(blobs)
	return slices.DeleteFunc(slices.Compact(blobs), func(blob digest.Digest) bool { return blob == "" })
}

// findService returns the service with this name, or nil.
func (s *State) findService(name string) *Service {
	return find(s.Services, func(service Service) bool { return service.Name == name })
}

// findInstance returns the service's instance on a server that has any of these names, or nil.
func (s *State) findInstance(serviceName string, serverNames ...string) *Instance {
	service := s.findService(serviceName)
	if service == nil {
		return nil
	}
	return find(service.Instances, func(instance Instance) bool { return slices.Contains(serverNames, instance.Server) })
}

// find returns a pointer to the first item that matches, or nil.
func find[T any](items []T, matches func(T) bool) *T {
	i := slices.IndexFunc(items, matches)
	if i < 0 {
		return nil
	}
	return &items[i]
}
