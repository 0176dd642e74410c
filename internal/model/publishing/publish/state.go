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
	Plan        digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
}

// State is what a cluster's publisher holds.
type State struct {
	ownership.Owner
	Source
	// Newest are the credentials of the last apply or destroy, even one that got no further than its start.
	Newest digest.Digest `json:"newest_credentials,omitempty"`
	// Expecting is true while an apply is on its way to publishing another plan.
	Expecting bool      `json:"expecting,omitempty"`
	Services  []Service `json:"services,omitempty"`
	// Sites and Records are the books: all that Slipway has made, or may have, until it is known to be gone.
	Sites   []Site   `json:"load_balancers,omitempty"`
	Records []Record `json:"records,omitempty"`
	Marks   []Mark   `json:"drain_marks,omitempty"`
	// Departures are the servers that clients may still be connected to.
	Departures []Departure `json:"departures,omitempty"`
	// IgnoredHeartbeat says what was wrong with the last one that could not be used.
	IgnoredHeartbeat string `json:"ignored_heartbeat,omitempty"`
	// Unplaced has the heartbeats that have come before the plan with their instances.
	Unplaced []Heard `json:"unplaced_heartbeats,omitempty"`
	// Stocked is the last epoch at which the project was searched for what lost books had.
	Stocked int `json:"stocked,omitempty"`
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
	// Formerly is a name that heartbeats may still have for it.
	Formerly string `json:"formerly,omitempty"`
	// Pushed is true if its health comes from heartbeats.
	Pushed     bool       `json:"pushed,omitempty"`
	Instances  []Instance `json:"instances,omitempty"`
	Errors     []string   `json:"errors,omitempty"`
	ObservedAt time.Time  `json:"observed_at"`
}

// Entry is what the books have on any resource.
type Entry struct {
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
	// Early is true if it was made for a plan that has yet to be published.
	Early bool `json:"early,omitempty"`
	// Retired is true once it is only waiting to be removed.
	Retired    bool      `json:"retired,omitempty"`
	Error      string    `json:"error,omitempty"`
	ObservedAt time.Time `json:"observed_at,omitzero"`
}

// Site is a Hetzner balancer, or an nginx balancer on one server.
type Site struct {
	Entry
	Balancer desired.Balancer `json:"balancer"`
	Edge     string           `json:"edge,omitempty"`
	// Proven is true once a pass has found or made it as it should be. Until then, no name points at it.
	Proven bool `json:"proven,omitempty"`
	// Down is true if nginx was seen not to run.
	Down bool `json:"down,omitempty"`
	// Warming are the servers that the balancer's own checks have yet to pass.
	Warming []string `json:"warming,omitempty"`
}

// Title is the site's name for people.
func (s Site) Title() string {
	if s.Edge != "" {
		return s.Balancer.Name + " on " + s.Edge
	}
	return s.Balancer.Name
}

func (s Site) samePlace(other Site) bool {
	return s.Edge == other.Edge && s.Balancer.Name == other.Balancer.Name && (s.Edge == "" || s.Balancer.File() == other.Balancer.File())
}

// supersedes reports whether an nginx balancer takes the port of a retired one, which must then go in the same reload.
func (s Site) supersedes(old Site) bool {
	sameNginx := old.Edge != "" && old.Edge == s.Edge && old.Balancer.Nginx.PIDFile == s.Balancer.Nginx.PIDFile
	return old.Retired && sameNginx && old.Balancer.SharesPort(s.Balancer)
}

// Record is the A and AAAA records of one name.
type Record struct {
	Entry
	Record desired.Record `json:"record"`
}

func (r Record) samePlace(other Record) bool {
	mine, theirs := r.Record, other.Record
	return mine.Zone.Provider == theirs.Zone.Provider && mine.Zone.Name == theirs.Zone.Name && mine.Name == theirs.Name
}

// Empty reports whether the books are.
func (s *State) Empty() bool { return len(s.Sites)+len(s.Records) == 0 }

// Idle reports whether there is nothing to keep a publisher for.
func (s *State) Idle() bool { return s.Empty() && s.Plan == "" && !s.Expecting }

// Troubled reports whether anything failed when it was last tried.
func (s *State) Troubled() bool {
	return slices.ContainsFunc(s.Services, func(service Service) bool { return len(service.Errors) > 0 }) ||
		slices.ContainsFunc(s.Sites, func(site Site) bool { return site.Error != "" }) ||
		slices.ContainsFunc(s.Records, func(record Record) bool { return record.Error != "" })
}

// Switch makes a source the published one, for the next pass to act on. A nil approval allows every deletion.
func (s *State) Switch(source Source, approval *Approval) {
	s.Source, s.Newest, s.Expecting = source, cmp.Or(source.Credentials, s.Newest), false
	s.Approval, s.IgnoredHeartbeat, s.Suspended = approval, "", false
	s.RequireCredentials()
	for i := range s.Sites {
		s.Sites[i].Early = false
	}
}

// Edges returns the servers that the books have nginx balancers on.
func (s *State) Edges() (edges []string) {
	for _, site := range s.Sites {
		if site.Edge != "" && !slices.Contains(edges, site.Edge) {
			edges = append(edges, site.Edge)
		}
	}
	return edges
}

// Blobs returns the stored values that the publisher cannot do without.
func (s *State) Blobs() []digest.Digest {
	blobs := []digest.Digest{s.Plan, s.Credentials, s.Newest}
	for _, site := range s.Sites {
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
		forgets := func(entry Entry, kind Kind, title string, named bool) bool {
			if named && entry.Retired {
				report.Changes = append(report.Changes, Change{Service: entry.Service, Kind: kind, Name: title, Action: Forget, Detail: "remove it by hand if it still exists"})
			}
			return named && entry.Retired
		}
		s.Sites = slices.DeleteFunc(s.Sites, func(site Site) bool {
			return forgets(site.Entry, KindBalancer, site.Title(), site.Balancer.Name == name)
		})
		s.Records = slices.DeleteFunc(s.Records, func(r Record) bool {
			return forgets(r.Entry, KindRecord, r.Record.FullName(), r.Record.FullName() == name)
		})
		if len(report.Changes) == before {
			report.Errors = append(report.Errors, "nothing named "+text.Line(name, maxLine)+" is waiting to be removed; slipway status lists what is")
		}
	}
	return report
}

// Abandon takes the nginx balancers that could not be removed off the books, if nothing else is left
// on them. A server that is down for good must not keep its cluster alive.
func (s *State) Abandon(report *Report) {
	if len(s.Records) > 0 || s.Scope().Restock || slices.ContainsFunc(s.Sites, func(site Site) bool { return site.Edge == "" }) {
		return
	}
	for _, site := range s.Sites {
		addLine(&report.Warnings, "%s is still on %s; if that server stays, remove the file by hand (%s)", site.Balancer.File(), site.Edge, site.Error)
	}
	s.Sites, report.Errors = nil, nil
}

func (s *State) service(name string) *Service {
	return find(s.Services, func(service Service) bool { return service.Name == name })
}

func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Suspend is for a recovery. Another copy of the state may have published a newer plan, so this one's is dropped,
// and no pass is made until an apply brings another. The books stay.
func (s *State) Suspend() {
	s.Plan, s.Expecting, s.Suspended = "", false, true
	s.Approval, s.Marks = &Approval{}, nil
}

// SuspendedReport is the report of a pass that was not made.
func SuspendedReport(dryRun bool) Report {
	warning := "the state has been recovered, so nothing is published until the next slipway apply"
	return Report{DryRun: dryRun, Warnings: []string{warning}}
}
