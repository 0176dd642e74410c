package changeset

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// Unapproved returns what this would destroy, and the safeguards that it would lift, that an approved preview does not.
// An ID is part of what was approved: a new server under an old name is another server.
func (p *ChangeSet) Unapproved(approved *ChangeSet) []string {
	type doom struct {
		title string
		id    int64
	}
	agreed := map[doom]bool{}
	for _, change := range approved.Changes {
		for _, title := range change.needsApproval() {
			agreed[doom{title, change.ID}] = true
		}
		// Forgetting a server that has gone meanwhile is less than deleting it.
		if change.Action == Delete && change.Kind == inventory.KindServer {
			name := strings.TrimPrefix(change.Name, desired.HetznerName(p.Cluster, ""))
			agreed[doom{title: Change{Action: Forget, Kind: KindHost, Name: name}.String()}] = true
		}
	}
	var beyond []string
	for _, change := range p.Changes {
		for _, title := range change.needsApproval() {
			if !agreed[doom{title, change.ID}] {
				beyond = append(beyond, title)
			}
		}
	}
	return beyond
}

// StaleReason says how this differs from a saved preview, or returns "" if it would do exactly the same.
func (p *ChangeSet) StaleReason(saved *ChangeSet) string {
	// A cluster has no UID until its first run starts.
	if p.Generation != saved.Generation || saved.UID != "" && p.UID != saved.UID {
		return "the cluster has been changed since"
	}
	now, then := p.lines(), saved.lines()
	added := without(now, then)
	if len(added) > 0 {
		return "it would now also " + text.List(added)
	}
	dropped := without(then, now)
	if len(dropped) > 0 {
		return "it would no longer " + text.List(dropped)
	}
	return ""
}

func (p *ChangeSet) lines() (lines []string) {
	for _, change := range p.Changes {
		line := change.String()
		if change.ID != 0 {
			line += fmt.Sprintf(" [ID %d]", change.ID)
		}
		if len(change.Details) > 0 {
			line += " (" + strings.Join(change.Details, "; ") + ")"
		}
		lines = append(lines, line)
	}
	for _, task := range p.Tasks {
		for _, server := range task.Servers {
			lines = append(lines, fmt.Sprintf("%s %s on %s", cmp.Or(task.Operation, "leave"), task.Task, server))
		}
	}
	return lines
}

// without returns the items that are not among the others, in order.
func without[T comparable](items, others []T) (left []T) {
	among := make(map[T]bool, len(others))
	for _, other := range others {
		among[other] = true
	}
	for _, item := range items {
		if !among[item] {
			left = append(left, item)
		}
	}
	return left
}
