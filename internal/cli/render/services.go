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

// Publication is how a cluster's services stand. Its JSON is what scripts get.
type Publication struct {
	Services         []Service `json:"services,omitempty"`
	IgnoredHeartbeat string    `json:"ignored_heartbeat,omitempty"`
}

// Service is one service, or what is left of one.
type Service struct {
	Name       string              `json:"name"`
	Instances  []publish.Instance  `json:"instances"`
	Balancers  []PublishedResource `json:"load_balancers"`
	Records    []PublishedResource `json:"dns"`
	Errors     []string            `json:"errors,omitempty"`
	ObservedAt time.Time           `json:"observed_at,omitzero"`
}

// PublishedResource is a balancer or a record.
type PublishedResource struct {
	Name     string           `json:"name"`
	Provider desired.Provider `json:"provider"`
	// ID is the balancer's or the zone's at Hetzner, or the name server. Server runs an nginx balancer.
	ID     string `json:"id,omitempty"`
	Server string `json:"server,omitempty"`
	// A balancer has Addresses and a Port; a record, Values and a TTL.
	Addresses  []string  `json:"addresses,omitempty"`
	Port       int       `json:"port,omitempty"`
	Values     []string  `json:"values,omitempty"`
	TTL        int       `json:"ttl,omitempty"`
	Backends   []string  `json:"backends"`
	Retired    bool      `json:"retired,omitempty"`
	Error      string    `json:"error,omitempty"`
	ObservedAt time.Time `json:"observed_at,omitzero"`
}

// NewPublication sorts a publisher's books by service.
func NewPublication(state *publish.State) Publication {
	p := Publication{IgnoredHeartbeat: state.IgnoredHeartbeat}
	for _, known := range state.Services {
		service := p.service(known.Name)
		service.Instances, service.Errors, service.ObservedAt = append(service.Instances, known.Instances...), known.Errors, known.ObservedAt
	}
	published := func(name string, provider desired.Provider, entry publish.Resource) PublishedResource {
		return PublishedResource{
			Name: name, Provider: provider, ID: entry.ID, Backends: append([]string{}, entry.Servers...), Retired: entry.PendingDeletion, Error: entry.Error, ObservedAt: entry.ObservedAt,
		}
	}
	for _, site := range state.LoadBalancers {
		service, balancer := p.service(site.Service), published(site.Spec.Name, site.Spec.Provider, site.Resource)
		balancer.Server, balancer.Addresses, balancer.Port = site.Edge, site.Addresses, site.Spec.Port
		service.Balancers = append(service.Balancers, balancer)
	}
	for _, kept := range state.Records {
		service, record := p.service(kept.Service), published(kept.Spec.FullName(), kept.Spec.Zone.Provider, kept.Resource)
		record.Values, record.TTL = kept.Addresses, kept.Spec.TTL
		service.Records = append(service.Records, record)
	}
	return p
}

func (p *Publication) service(name string) *Service {
	at := slices.IndexFunc(p.Services, func(s Service) bool { return s.Name == name })
	if at < 0 {
		at, p.Services = len(p.Services), append(p.Services, Service{Name: name, Instances: []publish.Instance{}, Balancers: []PublishedResource{}, Records: []PublishedResource{}})
	}
	return &p.Services[at]
}

func (p Publication) writeServices(out io.Writer) {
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

func (s Service) rows() (rows [][]string) {
	healthy := slices.DeleteFunc(slices.Clone(s.Instances), func(i publish.Instance) bool { return i.Health != publish.Healthy })
	lead := []string{s.Name, fmt.Sprintf("%d of %d", len(healthy), len(s.Instances))}
	seen := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return Timestamp(at)
	}
	for _, p := range slices.Concat(s.Balancers, s.Records) {
		addresses := text.List(slices.Concat(p.Addresses, p.Values))
		rows, lead = append(rows, append(lead, p.title(), cmp.Or(addresses, "-"), cmp.Or(text.List(p.Backends), "-"), seen(p.ObservedAt))), []string{"", ""}
	}
	if len(rows) == 0 {
		rows = append(rows, append(lead, "-", "-", "-", seen(s.ObservedAt)))
	}
	return rows
}

func (p PublishedResource) title() string {
	switch {
	case p.Server != "":
		return fmt.Sprintf("%s (nginx on %s, port %d)", p.Name, p.Server, p.Port)
	case p.Port != 0:
		return fmt.Sprintf("%s (Hetzner ID %s, port %d)", p.Name, p.ID, p.Port)
	}
	return p.Name
}

func (s Service) writeNotes(out io.Writer) {
	for _, instance := range s.Instances {
		if instance.Health != publish.Healthy {
			fmt.Fprintln(out, strings.TrimSuffix(fmt.Sprintf("%s: %s is %s: %s", s.Name, instance.Server, instance.Health, instance.Reason), ": "))
		}
	}
	told := slices.Clone(s.Errors)
	for _, p := range slices.Concat(s.Balancers, s.Records) {
		if p.Retired {
			told = slices.DeleteFunc(told, func(line string) bool { return p.Error != "" && strings.HasSuffix(line, p.Error) })
			fmt.Fprintf(out, "%s: %s is still to be removed: %s\n", s.Name, p.title(), cmp.Or(p.Error, "it stays until its successor and DNS are in order"))
		}
	}
	writeEach(out, s.Name+": ", told)
}

// PublicationResult is how one pass of publication went. Its JSON is what scripts get.
type PublicationResult struct {
	Cluster string `json:"cluster"`
	publish.Report
}

// Write lists the changes, and ends with what needs attention.
func (p PublicationResult) Write(out io.Writer) {
	writeEach(out, "", p.Lines())
	writeTroubles(out, p.Report)
	count := text.Count(len(p.Changes), "change")
	switch {
	case len(p.Errors) > 0:
		fmt.Fprintf(out, "Publication of %s: %s, %s.\n", p.Cluster, count, text.Count(len(p.Errors), "error"))
	case len(p.Changes) == 0:
		fmt.Fprintf(out, "Publication of %s: no changes.\n", p.Cluster)
	case p.DryRun:
		fmt.Fprintf(out, "Publication of %s: %s to make. This was a dry run.\n", p.Cluster, count)
	default:
		fmt.Fprintf(out, "Publication of %s: %s made.\n", p.Cluster, count)
	}
}

func writeTroubles(out io.Writer, report publish.Report) {
	writeEach(out, "Warning: ", report.Warnings)
	writeEach(out, "Error: ", report.Errors)
}
