// Package publish decides what load balancers and DNS should hold, and keeps the books of what
// they do hold. It does no I/O, and its JSON is a stored format.
package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Source is the plan that is published, and what to publish it with. With no Plan, nothing is.
type Source struct {
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
}

// State is what a cluster's publisher holds.
type State struct {
	ownership.Owner
	Source
	// NewestCredentials are the credentials of the last apply or destroy, even one that got no further than its start.
	NewestCredentials digest.Digest `json:"newest_credentials,omitempty"`
	// ApplyInProgress is true while an apply is on its way to publishing another plan.
	ApplyInProgress bool      `json:"expecting,omitempty"`
	Services        []Service `json:"services,omitempty"`
	// LoadBalancers and Records are the books: all that Slipway has made, or may have, until it is known to be gone.
	LoadBalancers []LoadBalancer `json:"load_balancers,omitempty"`
	Records       []DNSRecord    `json:"records,omitempty"`
	DrainMarks    []DrainMark    `json:"drain_marks,omitempty"`
	// DrainingServers are the servers that clients may still be connected to.
	DrainingServers []DrainingServer `json:"departures,omitempty"`
	// IgnoredHeartbeat says what was wrong with the last one that could not be used.
	IgnoredHeartbeat string `json:"ignored_heartbeat,omitempty"`
	// PendingHeartbeats has the heartbeats that have come before the plan with their instances.
	PendingHeartbeats []ReceivedHeartbeat `json:"unplaced_heartbeats,omitempty"`
	// DiscoveredEpoch is the last epoch at which the project was searched for what lost books had.
	DiscoveredEpoch int `json:"stocked,omitempty"`
	// Approval says what may be deleted.
	Approval *Approval `json:"approval,omitempty"`
	// Protected names the services that had protect set in the last apply, even one that did not get to publish.
	Protected []string `json:"protected,omitempty"`
	Uptime    Uptime   `json:"uptime,omitzero"`
	// Suspended is true from a recovery until the next apply or destroy.
	Suspended bool `json:"suspended,omitempty"`
	// strict is true if the next pass may not fall back on earlier credentials.
	strict bool
}

// Service is how one service stood at its last pass.
type Service struct {
	Name string `json:"name"`
	// FormerName is a name that heartbeats may still have for it.
	FormerName string `json:"formerly,omitempty"`
	// UsesHeartbeats is true if its health comes from heartbeats.
	UsesHeartbeats bool       `json:"pushed,omitempty"`
	Instances      []Instance `json:"instances,omitempty"`
	Errors         []string   `json:"errors,omitempty"`
	ObservedAt     time.Time  `json:"observed_at"`
}

// Resource is what the books have on any resource.
type Resource struct {
	Service string `json:"service"`
	// ID is the balancer's or the zone's at Hetzner, or the name server.
	ID string `json:"id,omitempty"`
	// Credentials are those that it was last published with.
	Credentials digest.Digest `json:"credentials,omitempty"`
	// Addresses are a balancer's own, or a record's values.
	Addresses []string `json:"addresses,omitempty"`
	// Servers are those that it sends clients to.
	Servers []string      `json:"servers,omitempty"`
	Drain   text.Duration `json:"drain,omitempty"`
	// Precreated is true if it was made for a plan that has yet to be published.
	Precreated bool `json:"early,omitempty"`
	// PendingDeletion is true once it is only waiting to be removed.
	PendingDeletion bool      `json:"retired,omitempty"`
	Error           string    `json:"error,omitempty"`
	ObservedAt      time.Time `json:"observed_at,omitzero"`
}

// LoadBalancer is a Hetzner balancer, or an nginx balancer on one server.
type LoadBalancer struct {
	Resource
	Spec desired.Balancer `json:"balancer"`
	Edge string           `json:"edge,omitempty"`
	// Verified is true once a pass has found or made it as it should be. Until then, no name points at it.
	Verified bool `json:"proven,omitempty"`
	// Down is true if nginx was seen not to run.
	Down bool `json:"down,omitempty"`
	// FailingChecks are the servers that the balancer's own checks have yet to pass.
	FailingChecks []string `json:"warming,omitempty"`
}

// Title is the site's name for people.
func (s LoadBalancer) Title() string {
	if s.Edge != "" {
		return s.Spec.Name + " on " + s.Edge
	}
	return s.Spec.Name
}

func (s LoadBalancer) samePlace(other LoadBalancer) bool {
	return s.Edge == other.Edge && s.Spec.Name == other.Spec.Name && (s.Edge == "" || s.Spec.NginxConfigPath() == other.Spec.NginxConfigPath())
}

// supersedes reports whether an nginx balancer takes the port of a retired one, which must then go in the same reload.
func (s LoadBalancer) supersedes(old LoadBalancer) bool {
	sameNginx := old.Edge != "" && old.Edge == s.Edge && old.Spec.Nginx.PIDFile == s.Spec.Nginx.PIDFile
	return old.PendingDeletion && sameNginx && old.Spec.SharesPort(s.Spec)
}

// DNSRecord is the A and AAAA records of one name.
type DNSRecord struct {
	Resource
	Spec desired.DNSRecord `json:"record"`
}

func (r DNSRecord) samePlace(other DNSRecord) bool {
	mine, theirs := r.Spec, other.Spec
	return mine.Zone.Provider == theirs.Zone.Provider && mine.Zone.Name == theirs.Zone.Name && mine.Name == theirs.Name
}

// IsEmpty reports whether the books are.
func (s *State) IsEmpty() bool { return len(s.LoadBalancers)+len(s.Records) == 0 }

// IsIdle reports whether there is nothing to keep a publisher for.
func (s *State) IsIdle() bool { return s.IsEmpty() && s.Desired == "" && !s.ApplyInProgress }

// HasErrors reports whether anything failed when it was last tried.
func (s *State) HasErrors() bool {
	return slices.ContainsFunc(s.Services, func(service Service) bool { return len(service.Errors) > 0 }) ||
		slices.ContainsFunc(s.LoadBalancers, func(site LoadBalancer) bool { return site.Error != "" }) ||
		slices.ContainsFunc(s.Records, func(record DNSRecord) bool { return record.Error != "" })
}

// Switch makes a source the published one, for the next pass to act on. A nil approval allows every deletion.
func (s *State) Switch(source Source, approval *Approval) {
	s.Source, s.NewestCredentials, s.ApplyInProgress = source, cmp.Or(source.Credentials, s.NewestCredentials), false
	s.Approval, s.IgnoredHeartbeat, s.Suspended = approval, "", false
	s.RequireCredentials()
	for i := range s.LoadBalancers {
		s.LoadBalancers[i].Precreated = false
	}
}

// Edges returns the servers that the books have nginx balancers on.
func (s *State) Edges() (edges []string) {
	for _, site := range s.LoadBalancers {
		if site.Edge != "" && !slices.Contains(edges, site.Edge) {
			edges = append(edges, site.Edge)
		}
	}
	return edges
}

// Blobs returns the stored values that the publisher cannot do without.
func (s *State) Blobs() []digest.Digest {
	blobs := []digest.Digest{s.Desired, s.Credentials, s.NewestCredentials}
	for _, site := range s.LoadBalancers {
		blobs = append(blobs, site.Credentials)
	}
	for _, record := range s.Records {
		blobs = append(blobs, record.Credentials)
	}
	slices.Sort(blobs)
	return slices.DeleteFunc(slices.Compact(blobs), func(blob digest.Digest) bool { return blob == "" })
}

// Forget takes the retired resources with these names off the books, and leaves them where they are.
func (s *State) Forget(names []string) (report Report) {
	for _, name := range names {
		before := len(report.Changes)
		forgets := func(entry Resource, kind Kind, title string, named bool) bool {
			if named && entry.PendingDeletion {
				report.Changes = append(report.Changes, Change{Service: entry.Service, Kind: kind, Name: title, Action: Forget, Detail: "remove it by hand if it still exists"})
			}
			return named && entry.PendingDeletion
		}
		s.LoadBalancers = slices.DeleteFunc(s.LoadBalancers, func(site LoadBalancer) bool {
			return forgets(site.Resource, KindBalancer, site.Title(), site.Spec.Name == name)
		})
		s.Records = slices.DeleteFunc(s.Records, func(r DNSRecord) bool {
			return forgets(r.Resource, KindRecord, r.Spec.FullName(), r.Spec.FullName() == name)
		})
		if len(report.Changes) == before {
			report.Errors = append(report.Errors, "nothing named "+text.Line(name, maxLine)+" is waiting to be removed; slipway status lists what is")
		}
	}
	return report
}

// AbandonNginxBalancers takes the nginx balancers that could not be removed off the books, if nothing else is left
// on them. A server that is down for good must not keep its cluster alive.
func (s *State) AbandonNginxBalancers(report *Report) {
	if len(s.Records) > 0 || s.Scope().Discover || slices.ContainsFunc(s.LoadBalancers, func(site LoadBalancer) bool { return site.Edge == "" }) {
		return
	}
	for _, site := range s.LoadBalancers {
		addLine(&report.Warnings, "%s is still on %s; if that server stays, remove the file by hand (%s)", site.Spec.NginxConfigPath(), site.Edge, site.Error)
	}
	s.LoadBalancers, report.Errors = nil, nil
}

func (s *State) service(name string) *Service {
	return find(s.Services, func(service Service) bool { return service.Name == name })
}

func find[T any](items []T, matches func(T) bool) *T {
	i := slices.IndexFunc(items, matches)
	if i >= 0 {
		return &items[i]
	}
	return nil
}

// Suspend is for a recovery. Another copy of the state may have published a newer plan, so this one's is dropped,
// and no pass is made until an apply brings another. The books stay.
func (s *State) Suspend() {
	s.Desired, s.ApplyInProgress, s.Suspended = "", false, true
	s.Approval, s.DrainMarks = &Approval{}, nil
}

// SuspendedReport is the report of a pass that was not made.
func SuspendedReport(dryRun bool) Report {
	warning := "the state has been recovered, so nothing is published until the next slipway apply"
	return Report{DryRun: dryRun, Warnings: []string{warning}}
}
