// Package changeset works out what a request would do, from the spec, the state and the project.
// The same result is shown to people and then carried out, so the two cannot differ.
package changeset

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// Result is a preview and the work behind it. Its JSON is a stored format.
type Result struct {
	ChangeSet
	Work Work `json:"work"`
}

// ChangeSet is what `slipway plan` shows. Its JSON is what scripts get.
type ChangeSet struct {
	Cluster string `json:"cluster"`
	cluster.Approval
	Changes []Change     `json:"changes"`
	Tasks   []TaskChange `json:"tasks"`
	// ChangedSecrets names those whose values differ from the last apply's.
	ChangedSecrets []string `json:"changed_secrets,omitempty"`
	// Kept lists what a destroy leaves on purpose; Blockers, what it must leave because of others.
	Kept     []BilledResource `json:"kept,omitempty"`
	Blockers []string         `json:"blockers,omitempty"`
	// Unknown lists what a recovery or an adoption cannot know.
	Unknown  []string `json:"unknown,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// LikelyRenames are the warnings that point to renamed_from. They are shown before anything else.
	LikelyRenames []string `json:"likely_renames,omitempty"`
	// NoFirewall names the selected public servers that will have none.
	NoFirewall []string `json:"no_firewall,omitempty"`
	// Unreachable names the selected servers that did not answer the refresh.
	Unreachable []string `json:"unreachable,omitempty"`
	// NewHostKeys lists the host keys that the run would pin.
	NewHostKeys []HostKey `json:"first_contact,omitempty"`
	// Refusals say why the request cannot work. With any, nothing is done.
	Refusals []string         `json:"refusals,omitempty"`
	Cost     *Cost            `json:"cost,omitempty"`
	Requests *RequestEstimate `json:"requests,omitempty"`
}

// HostKey is the key that a host showed on first contact.
type HostKey struct {
	Server      string `json:"server"`
	Address     string `json:"address"`
	Fingerprint string `json:"fingerprint"`
}

// Action is what happens to a resource.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "change"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Adopt takes on something that exists. Forget lets go of an existing host.
	Adopt  Action = "adopt"
	Forget Action = "forget"
)

// Kinds of things that change, beside Hetzner's.
const (
	KindHost     inventory.Kind = "host"
	KindSettings inventory.Kind = "settings"
)

// Change is one thing that would happen.
type Change struct {
	Action  Action         `json:"action"`
	Kind    inventory.Kind `json:"kind"`
	Name    string         `json:"name"`
	ID      int64          `json:"id,omitempty"`
	Details []string       `json:"details,omitempty"`
	// Monthly is what it adds to the bill.
	Monthly inventory.Money `json:"monthly,omitempty"`
}

func (c Change) String() string { return fmt.Sprintf("%s %s %s", c.Action, c.Kind, c.Name) }

// IsDestructive reports whether something is gone afterwards.
func (c Change) IsDestructive() bool {
	return c.Action == Delete || c.Action == Replace || c.Action == Forget
}

// DescribeChanges returns the changes that pass a test, as text.
func (p *ChangeSet) DescribeChanges(passes func(Change) bool) (titles []string) {
	for _, change := range p.Changes {
		if passes(change) {
			titles = append(titles, change.String())
		}
	}
	return titles
}

// Err joins the refusals.
func (p *ChangeSet) Err() error {
	if len(p.Refusals) == 0 {
		return nil
	}
	return p.afterRenames(firstLines(p.Refusals))
}

// afterRenames returns an error that starts with the likely renames, since renamed_from may be all that is needed.
func (p *ChangeSet) afterRenames(message string) error {
	if len(p.LikelyRenames) == 0 {
		return errors.New(message)
	}
	return errors.New(firstLines(p.LikelyRenames) + "\n" + message)
}

func firstLines(lines []string) string {
	const mostTold = 5
	message := strings.Join(lines[:min(len(lines), mostTold)], "\n")
	more := len(lines) - mostTold
	if more > 0 {
		message += fmt.Sprintf("\nand %d more", more)
	}
	return message
}
