package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// Publication is the part of a Status about published services.
type Publication struct {
	Services         []Service `json:"services,omitempty"`
	IgnoredHeartbeat string    `json:"ignored_heartbeat,omitempty"`
}

// Service is one service. A service that has left the spec is listed until its resources have been deleted.
type Service struct {
	Name       string              `json:"name"`
	Instances  []publish.Instance  `json:"instances"`
	Balancers  []PublishedResource `json:"load_balancers"`
	Records    []PublishedResource `json:"dns"`
	Errors     []string            `json:"errors,omitempty"`
	ObservedAt time.Time           `json:"observed_at,omitzero"`
}

// PublishedResource is a load balancer or a DNS record.
type PublishedResource struct {
	Name     string           `json:"name"`
	Provider desired.Provider `json:"provider"`
	// ID is the ID of the load balancer or the zone at Hetzner, or the address of the name server.
	ID string `json:"id,omitempty"`
	// Server is the server that runs an nginx load balancer.
	Server string `json:"server,omitempty"`
	// Addresses, Port and Ports are set for a load balancer. Port is that of its main listener.
	Addresses []string `json:"addresses,omitempty"`
	Port      int      `json:"port,omitempty"`
	Ports     []int    `json:"ports,omitempty"`
	// Values and TTL are set for a DNS record.
	Values   []string `json:"values,omitempty"`
	TTL      int      `json:"ttl,omitempty"`
	Backends []string `json:"backends"`
	// Retired is true for a resource that is no longer wanted, and has yet to be deleted.
	Retired    bool      `json:"retired,omitempty"`
	Error      string    `json:"error,omitempty"`
	ObservedAt time.Time `json:"observed_at,omitzero"`
}

// NewPublication groups a publisher's state by service.
func NewPublication(state *publish.State) Publication {
	p := Publication{IgnoredHeartbeat: state.IgnoredHeartbeat}
	for _, known := range state.Services {
		service := p.findOrAdd(known.Name)
		service.Instances = append(service.Instances, known.Instances...)
		service.Errors = known.Errors
		service.ObservedAt = known.ObservedAt
	}

	for _, known := range state.LoadBalancers {
		balancer := newPublishedResource(known.Spec.Name, known.Spec.Provider, known.Resource)
		balancer.Server = known.Edge
		balancer.Addresses = known.Addresses
		balancer.Port = known.Spec.Port
		balancer.Ports = known.Spec.Ports()
		service := p.findOrAdd(known.Service)
		service.Balancers = append(service.Balancers, balancer)
	}

	for _, known := range state.Records {
		record := newPublishedResource(known.Spec.FullName(), known.Spec.Zone.Provider, known.Resource)
		record.Values = known.Addresses
		record.TTL = known.Spec.TTL
		service := p.findOrAdd(known.Service)
		service.Records = append(service.Records, record)
	}
	return p
}

func newPublishedResource(name string, provider desired.Provider, resource publish.Resource) PublishedResource {
	return PublishedResource{
		Name:       name,
		Provider:   provider,
		ID:         resource.ID,
		Backends:   append([]string{}, resource.Servers...),
		Retired:    resource.PendingDeletion,
		Error:      resource.Error,
		ObservedAt: resource.ObservedAt,
	}
}

// findOrAdd returns a pointer that is valid until the next call.
func (p *Publication) findOrAdd(name string) *Service {
	index := slices.IndexFunc(p.Services, func(s Service) bool { return s.Name == name })
	if index >= 0 {
		return &p.Services[index]
	}

	p.Services = append(p.Services, Service{
		Name:      name,
		Instances: []publish.Instance{},
		Balancers: []PublishedResource{},
		Records:   []PublishedResource{},
	})
	return &p.Services[len(p.Services)-1]
}

func (p *Publication) writeServices(out io.Writer) {
	if len(p.Services) == 0 {
		return
	}

	rows := [][]string{{"SERVICE", "HEALTHY", "PUBLISHED AS", "ADDRESSES", "SENDS TO", "SEEN"}}
	for _, service := range p.Services {
		rows = append(rows, service.rows()...)
	}
	fmt.Fprintln(out)
	WriteTable(out, rows)

	for _, service := range p.Services {
		service.writeNotes(out)
	}
	if p.IgnoredHeartbeat != "" {
		fmt.Fprintf(out, "A heartbeat was ignored: %s\n", p.IgnoredHeartbeat)
	}
}

func (s Service) resources() []PublishedResource { return slices.Concat(s.Balancers, s.Records) }

// rows returns a row for each resource. Only the first has the service's own columns.
func (s Service) rows() [][]string {
	healthy := 0
	for _, instance := range s.Instances {
		if instance.Health == publish.Healthy {
			healthy++
		}
	}
	serviceColumns := []string{s.Name, fmt.Sprintf("%d of %d", healthy, len(s.Instances))}
	resources := s.resources()
	if len(resources) == 0 {
		return [][]string{append(serviceColumns, "-", "-", "-", timestampOrDash(s.ObservedAt))}
	}

	var rows [][]string
	for _, r := range resources {
		addresses := text.List(slices.Concat(r.Addresses, r.Values))
		backends := text.List(r.Backends)
		resourceColumns := []string{r.title(), orDash(addresses), orDash(backends), timestampOrDash(r.ObservedAt)}
		rows = append(rows, slices.Concat(serviceColumns, resourceColumns))
		clear(serviceColumns)
	}
	return rows
}

func (r PublishedResource) title() string {
	switch {
	case r.Server != "":
		return fmt.Sprintf("%s (nginx on %s, %s)", r.Name, r.Server, publish.DescribePorts(r.Ports))
	case r.Port != 0:
		return fmt.Sprintf("%s (Hetzner ID %s, %s)", r.Name, r.ID, publish.DescribePorts(r.Ports))
	default:
		return r.Name
	}
}

func (s Service) writeNotes(out io.Writer) {
	for _, instance := range s.Instances {
		if instance.Health != publish.Healthy {
			health := fmt.Sprintf("%s is %s", instance.Server, instance.Health)
			fmt.Fprintln(out, joinNonEmpty(": ", s.Name, health, instance.Reason))
		}
	}

	// The error of a retired resource is also among the service's errors, and is printed only once.
	otherErrors := slices.Clone(s.Errors)
	for _, r := range s.resources() {
		if !r.Retired {
			continue
		}
		reason := cmp.Or(r.Error, "it stays until its replacement works and DNS is up to date")
		fmt.Fprintf(out, "%s: %s is still to be removed: %s\n", s.Name, r.title(), reason)
		if r.Error != "" {
			otherErrors = slices.DeleteFunc(otherErrors, func(line string) bool { return strings.HasSuffix(line, r.Error) })
		}
	}
	writeEach(out, s.Name+": ", otherErrors)
}

// PublicationResult is the result of `slipway publish`.
type PublicationResult struct {
	Cluster string `json:"cluster"`
	publish.Report
}

// Write prints the changes, then what needs attention, and then the totals.
func (p PublicationResult) Write(out io.Writer) {
	writeEach(out, "", p.Lines())
	writePublicationProblems(out, p.Report)

	changes := text.Count(len(p.Changes), "change")
	switch {
	case len(p.Errors) > 0:
		fmt.Fprintf(out, "Publication of %s: %s, %s.\n", p.Cluster, changes, text.Count(len(p.Errors), "error"))
	case len(p.Changes) == 0:
		fmt.Fprintf(out, "Publication of %s: no changes.\n", p.Cluster)
	case p.DryRun:
		fmt.Fprintf(out, "Publication of %s: %s to make. This was a dry run.\n", p.Cluster, changes)
	default:
		fmt.Fprintf(out, "Publication of %s: %s made.\n", p.Cluster, changes)
	}
}

func writePublicationProblems(out io.Writer, report publish.Report) {
	writeEach(out, "Warning: ", report.Warnings)
	writeEach(out, "Error: ", report.Errors)
}
