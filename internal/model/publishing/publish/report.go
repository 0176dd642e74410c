package publish

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

const (
	// maxLine and maxLines keep reports and the state within one payload.
	maxLine  = 500
	maxLines = 200
)

// Kind is a kind of resource, as people say it.
type Kind string

// The kinds of resources.
const (
	KindBalancer Kind = "load balancer"
	KindRecord   Kind = "DNS record"
	KindZone     Kind = "DNS zone"
)

// Action is what happens to a resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "change"
	Delete Action = "delete"
	Forget Action = "forget"
)

// Change is something that a pass did or, in a dry run, would do.
type Change struct {
	Service string `json:"service"`
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Action  Action `json:"action"`
	Detail  string `json:"detail,omitempty"`
	// ID is a Hetzner balancer's, and Monthly what the change adds to the bill.
	ID      int64           `json:"id,omitempty"`
	Monthly inventory.Money `json:"monthly,omitempty"`
}

func (c Change) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s %s %s: %s", c.Service, c.Action, c.Kind, c.Name, c.Detail), ": ")
}

// Report is how a pass went.
type Report struct {
	DryRun   bool     `json:"dry_run,omitempty"`
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	Errors   []string `json:"errors,omitempty"`
	// Refusals are those of the errors that only another spec can cure.
	Refusals []string `json:"refusals,omitempty"`
	// Monthly is what the balancers cost that were there before the pass.
	Monthly inventory.Money `json:"monthly,omitempty"`
	// Starting is true while a new instance may only need a moment longer.
	Starting bool `json:"starting,omitempty"`
	// Unapproved counts the deletions that were left undone, since no approved plan has listed them.
	Unapproved int `json:"unapproved,omitempty"`
	// Protected, in a forecast, names the services that are protected now.
	Protected []string `json:"protected,omitempty"`
}

// Lines returns what drifted or changed.
func (r Report) Lines() (lines []string) {
	for _, change := range r.Changes {
		lines = append(lines, change.String())
	}
	return lines
}

// Err joins the errors.
func (r Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return errors.New("not everything is published: " + strings.Join(r.Errors, ". "))
}

// Merge returns the report of two passes: the changes of both, and how things stood after the later.
func (r Report) Merge(later Report) Report {
	changes := slices.Concat(r.Changes, later.Changes)
	later.Changes = changes[:min(len(changes), 4*maxLines)]
	return later
}

func addLine(lines *[]string, format string, args ...any) {
	if len(*lines) < maxLines {
		*lines = append(*lines, text.Line(fmt.Sprintf(format, args...), 2*maxLine))
	}
}
