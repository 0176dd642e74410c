package changeset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// approvalKey identifies one thing that needs approval. The ID is part of it, because a new server under an old name
// is not the server whose deletion was approved.
type approvalKey struct {
	title string
	id    int64
}

// Unapproved returns what this change set would destroy, and the safeguards that it would lift, beyond those of an
// approved change set.
func (c *ChangeSet) Unapproved(approved *ChangeSet) []string {
	isApproved := map[approvalKey]bool{}
	for _, change := range approved.Changes {
		for _, title := range change.titlesToApprove() {
			isApproved[approvalKey{title: title, id: change.ID}] = true
		}
		// If the server has disappeared since, the run only forgets it. That is less than what was approved.
		if change.Action == Delete && change.Kind == inventory.KindServer {
			name := strings.TrimPrefix(change.Name, desired.HetznerName(c.Cluster, ""))
			forget := Change{Action: Forget, Kind: KindHost, Name: name}
			isApproved[approvalKey{title: forget.String()}] = true
		}
	}

	var unapproved []string
	for _, change := range c.Changes {
		for _, title := range change.titlesToApprove() {
			if !isApproved[approvalKey{title: title, id: change.ID}] {
				unapproved = append(unapproved, title)
			}
		}
	}
	return unapproved
}

// titlesToApprove returns the parts of the change that a run may do only if its approved plan has listed them.
func (c Change) titlesToApprove() []string {
	// The approval of a replacement that loses nothing does not cover one that does.
	if slices.Contains(c.Details, DetailLoseData) {
		return []string{c.String(), fmt.Sprintf("lose the data or the address of %s %s", c.Kind, c.Name)}
	}
	if c.IsDestructive() {
		return append([]string{c.String()}, c.liftedSafeguards()...)
	}
	return c.liftedSafeguards()
}

func (c Change) liftedSafeguards() []string {
	var titles []string
	if slices.Contains(c.Details, DetailLiftProtection) {
		titles = append(titles, fmt.Sprintf("lift the protection of %s %s", c.Kind, c.Name))
	}
	if slices.Contains(c.Details, DetailDropFirewall) {
		titles = append(titles, fmt.Sprintf("leave %s %s without a firewall", c.Kind, c.Name))
	}
	return titles
}

// LosesData reports whether the change deletes what no spec can bring back: data, a public address or a DNS zone.
func (c Change) LosesData() bool {
	if c.Action == Delete && manifests.HoldsData(string(c.Kind)) {
		return true
	}
	if slices.Contains(c.Details, DetailLoseData) {
		return true
	}
	irreplaceable := []inventory.Kind{
		inventory.KindServer,
		inventory.KindVolume,
		inventory.KindFloatingIP,
		inventory.KindLoadBalancer,
		inventory.Kind(publish.KindZone),
	}
	deletes := c.Action == Delete || c.Action == Replace
	return deletes && slices.Contains(irreplaceable, c.Kind)
}

// Losses lists what --yes alone does not approve: changes that lose data, and lifted safeguards.
func (c *ChangeSet) Losses() []string {
	var titles []string
	for _, change := range c.Changes {
		if change.LosesData() {
			titles = append(titles, change.String())
		}
		titles = append(titles, change.liftedSafeguards()...)
	}
	return titles
}

// CheckLosses returns the error for an apply without --allow-destroy, or nil if the change set has no losses.
func (c *ChangeSet) CheckLosses() error {
	losses := c.Losses()
	if len(losses) == 0 {
		return nil
	}
	const advice = "add --allow-destroy, or apply a plan saved with slipway plan --out"
	return c.errorWithRenames(fmt.Sprintf("nothing was done: this would %s; %s", text.List(losses), advice))
}

// StaleReason says how this change set differs from a saved one. It returns "" if both would do exactly the same.
func (c *ChangeSet) StaleReason(saved *ChangeSet) string {
	// A cluster has no UID until its first run starts, so a plan that was saved before then has none.
	isOtherCluster := saved.UID != "" && c.UID != saved.UID
	if c.Generation != saved.Generation || isOtherCluster {
		return "the cluster has been changed since"
	}

	currentLines := c.comparableLines()
	savedLines := saved.comparableLines()
	added := without(currentLines, savedLines)
	if len(added) > 0 {
		return "it would now also " + text.List(added)
	}
	dropped := without(savedLines, currentLines)
	if len(dropped) > 0 {
		return "it would no longer " + text.List(dropped)
	}
	return ""
}

// comparableLines returns a line for each change, and for each task on each server.
func (c *ChangeSet) comparableLines() []string {
	var lines []string
	for _, change := range c.Changes {
		line := change.String()
		if change.ID != 0 {
			line += fmt.Sprintf(" [ID %d]", change.ID)
		}
		if len(change.Details) > 0 {
			line += " (" + strings.Join(change.Details, "; ") + ")"
		}
		lines = append(lines, line)
	}
	for _, task := range c.Tasks {
		for _, name := range task.Servers {
			lines = append(lines, fmt.Sprintf("%s %s on %s", cmp.Or(task.Operation, "leave"), task.Task, name))
		}
	}
	return lines
}

// ChangedHostKeys names the hosts that present another key than the one that the approved plan showed.
func (c *ChangeSet) ChangedHostKeys(approved *ChangeSet) []string {
	approvedKeys := map[string]string{}
	for _, key := range approved.NewHostKeys {
		approvedKeys[key.Server] = key.Fingerprint
	}

	var names []string
	for _, key := range c.NewHostKeys {
		if fingerprint, wasShown := approvedKeys[key.Server]; wasShown && fingerprint != key.Fingerprint {
			names = append(names, key.Server)
		}
	}
	return names
}

// PublicationApproval returns what the publisher may delete and protect once this change set is approved.
func (c *ChangeSet) PublicationApproval() *publish.Approval {
	publishedKinds := []publish.Kind{publish.KindBalancer, publish.KindRecord, publish.KindZone}
	approval := &publish.Approval{}
	for _, change := range c.Changes {
		kind := publish.Kind(change.Kind)
		if change.Action == Delete && slices.Contains(publishedKinds, kind) {
			approval.Deletions = append(approval.Deletions, publish.Deletion{Kind: kind, Name: change.Name, ID: change.ID})
		}
		if kind == publish.KindBalancer && slices.Contains(change.Details, string(publish.ProtectBalancer)) {
			approval.Protections = append(approval.Protections, change.Name)
		}
	}
	return approval
}

// without returns the items that are not among the others, in their order.
func without[T comparable](items, others []T) []T {
	isExcluded := make(map[T]bool, len(others))
	for _, other := range others {
		isExcluded[other] = true
	}

	var remaining []T
	for _, item := range items {
		if !isExcluded[item] {
			remaining = append(remaining, item)
		}
	}
	return remaining
}
