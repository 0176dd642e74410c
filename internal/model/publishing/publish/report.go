package publish

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// These limits keep a report, and the state, within one Temporal payload.
const (
	// maxLine is the length of one detail or error.
	maxLine = 500
	// maxLines is the number of warnings, and that of errors.
	maxLines   = 200
	maxChanges = 4 * maxLines
)

// Kind is a kind of resource, spelled as in messages.
type Kind string

// The kinds of resources.
const (
	KindBalancer Kind = "load balancer"
	KindRecord   Kind = "DNS record"
	KindZone     Kind = "DNS zone"
)

// Action is what a change does to a resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "change"
	Delete Action = "delete"
	// Forget stops tracking a resource, and leaves it where it is.
	Forget Action = "forget"
)

// Change is something that a pass did or, in a dry run, would do.
type Change struct {
	Service string `json:"service"`
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Action  Action `json:"action"`
	Detail  string `json:"detail,omitempty"`
	// ID is that of a load balancer or a zone at Hetzner.
	ID int64 `json:"id,omitempty"`
	// Monthly is what the change adds to the bill. It is negative for a saving.
	Monthly inventory.Money `json:"monthly,omitempty"`
}

// String returns the change as one line, such as "shop: create load balancer shop-web: lb11".
func (c Change) String() string {
	line := fmt.Sprintf("%s: %s %s %s: %s", c.Service, c.Action, c.Kind, c.Name, c.Detail)
	return strings.TrimSuffix(line, ": ")
}

// AddDetail appends an item to the change's detail.
func (c *Change) AddDetail(item string) {
	if c.Detail != "" {
		c.Detail += "; "
	}
	c.Detail += item
}

// Report is the result of a pass.
type Report struct {
	DryRun   bool     `json:"dry_run,omitempty"`
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	Errors   []string `json:"errors,omitempty"`
	// Refusals repeats those of the errors that only a change to the spec can fix.
	Refusals []string `json:"refusals,omitempty"`
	// Monthly is the price of the load balancers that existed before the pass.
	Monthly inventory.Money `json:"monthly,omitempty"`
	// Starting is true if another pass in a moment may do better: a new instance may only need longer to start, or a
	// certificate has only now got its zone.
	Starting bool `json:"starting,omitempty"`
	// LacksCertificate is true if one of the errors is that a managed certificate is not issued.
	LacksCertificate bool `json:"lacks_certificate,omitempty"`
	// Unapproved counts the deletions that were skipped because no approved plan has listed them.
	Unapproved int `json:"unapproved,omitempty"`
	// Protected is set only in a forecast. It names the services that the last apply protected.
	Protected []string `json:"protected,omitempty"`
}

// SuspendedReport returns the report of a pass that was skipped because the state is suspended.
func SuspendedReport(dryRun bool) Report {
	return Report{
		DryRun:   dryRun,
		Warnings: []string{"the state has been recovered, so nothing is published until the next slipway apply"},
	}
}

// Lines returns a line for each change.
func (r Report) Lines() []string {
	var lines []string
	for _, change := range r.Changes {
		lines = append(lines, change.String())
	}
	return lines
}

// Err returns the report's errors as one, or nil if it has none.
func (r Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return errors.New("not everything is published: " + strings.Join(r.Errors, ". "))
}

// Merge returns the report of this pass and a later one: the changes of both, and all else from the later one.
func (r Report) Merge(later Report) Report {
	changes := slices.Concat(r.Changes, later.Changes)
	later.Changes = changes[:min(len(changes), maxChanges)]
	return later
}

// addLine appends a formatted line, unless the list is full.
func addLine(lines *[]string, format string, args ...any) {
	if len(*lines) < maxLines {
		*lines = append(*lines, text.Line(fmt.Sprintf(format, args...), 2*maxLine))
	}
}
