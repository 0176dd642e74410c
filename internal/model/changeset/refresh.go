package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// HostObservation is what a host showed when Slipway logged in to it for a plan.
type HostObservation struct {
	// Error says why it could not be read. Nothing else is set then.
	Error string
	ledger.HostMarkers
	Dir, Owner string
	Mark       ownership.Mark
	// NewKeys are those that nothing vouches for, and that a run would pin.
	NewKeys []HostKey
	// HostKey is the key that the host presented, and Pinned the one that the state has.
	HostKey, PinnedKey hostkey.Key
}

// refresh compares the state with what the hosts show, and corrects the ledgers that the tasks are planned from.
func (b *builder) refresh() {
	if b.NoRefresh {
		b.warn("--no-refresh: no host was logged in to, so the plan trusts what the state says of them")
		return
	}
	for i, server := range b.Desired.Servers {
		seen := b.Records[i].Observed
		switch {
		case seen == nil:
		case seen.Error != "":
			b.Records[i].UpToDate = false
			b.out.Unreachable = append(b.out.Unreachable, server.Name)
			b.warn("%s could not be compared with the state, so an apply will fail on it: %s", server.Name, seen.Error)
		default:
			b.noteNewKeys(seen.NewKeys)
			b.compareHost(i, server, seen)
		}
	}
}

// noteNewKeys lists a bastion once, however many servers are behind it.
func (b *builder) noteNewKeys(keys []HostKey) {
	for _, key := range keys {
		if !slices.Contains(b.out.NewHostKeys, key) {
			b.out.NewHostKeys = append(b.out.NewHostKeys, key)
		}
	}
}

func (b *builder) compareHost(i int, server desired.Server, seen *HostObservation) {
	known := &b.Records[i]
	if seen.Claimed && seen.Owner != b.owner.UID {
		known.UpToDate = false
		hasCompleted := slices.ContainsFunc(seen.Tasks, func(t ledger.Marker) bool { return t.Content != "" })
		if hasCompleted && !b.Force {
			b.refuseForeign(server.Name + ": " + ownership.ForeignHostError(seen.Dir, b.owner.Cluster, seen.Owner).Error())
		}
		return
	}
	if err := b.State.Marks.Check(server.Name, seen.Mark); err != nil {
		b.refuseOvertaken(err)
		return
	}
	known.UpToDate = known.UpToDate && seen.Claimed && seen.HostKey == seen.PinnedKey
	// Another key and no folder is another machine. The run refuses it, or starts it afresh if it has enrolled again.
	if !seen.Claimed && seen.HostKey != seen.PinnedKey && !b.Force {
		return
	}
	differences := b.differences(known, server, seen.HostMarkers)
	if len(differences) == 0 {
		return
	}
	known.UpToDate = false
	b.takeDifferences(i, server.Name, differences)
}

// differences leaves out the tasks that have no marker on the host: the worker's, and those that an image has just brought.
func (b *builder) differences(known *ServerRecord, server desired.Server, host ledger.HostMarkers) []ledger.Marker {
	formerNames := map[string]string{}
	unmarked := slices.Clone(known.Unmarked)
	for _, index := range server.Tasks {
		task := &b.Desired.Tasks[index]
		formerNames[task.Name] = task.RenamedFrom
		if task.Local {
			unmarked = append(unmarked, task.Name)
		}
	}
	return slices.DeleteFunc(known.MarkerDifferences(host, formerNames), func(t ledger.Marker) bool { return slices.Contains(unmarked, t.Task) })
}

func (b *builder) takeDifferences(i int, server string, differences []ledger.Marker) {
	orders := &b.orders[i]
	var gone, back, other []string
	for _, marker := range differences {
		entry := b.Records[i].Entry(marker.Task)
		switch {
		case entry.LostMarker() && marker.Content == entry.Content:
			back = append(back, marker.Task)
			orders.Markers = append(orders.Markers, marker)
		case marker.Content != "":
			other = append(other, marker.Task)
			orders.Markers = append(orders.Markers, marker)
		case b.Force:
			orders.RewriteMarkers = append(orders.RewriteMarkers, marker.Task)
			orders.Markers = append(orders.Markers, ledger.Marker{Task: marker.Task, Content: entry.Content})
		default:
			gone = append(gone, marker.Task)
			orders.Markers = append(orders.Markers, marker)
		}
	}
	if len(gone) > 0 {
		b.warn("%s has lost the completion markers of %s, so whether they are installed is unknown; "+
			"install one again with --rerun, or keep it with slipway state set TASK completed", server, text.List(gone))
	}
	if len(other) > 0 {
		b.warn("%s has another version of %s than this state has installed, and the plan goes by the host", server, text.List(other))
	}
	if len(back) > 0 {
		details := []string{"record that the markers of " + text.List(back) + " are back"}
		b.change(Change{Action: Update, Kind: KindHost, Name: server, Details: details})
	}
	if len(orders.RewriteMarkers) > 0 {
		details := []string{"write the lost markers of " + text.List(orders.RewriteMarkers) + " again"}
		b.change(Change{Action: Update, Kind: KindHost, Name: server, Details: details})
	}
	known := &b.Records[i]
	known.Entries, known.Events = slices.Clone(known.Entries), slices.Clone(known.Events)
	known.Ledger.RefreshFromMarkers(orders.Markers, ledger.Cause{})
}

// ChangedHostKeys names the hosts that show another key than they did when the approved plan was made.
func (p *ChangeSet) ChangedHostKeys(approved *ChangeSet) (servers []string) {
	shown := map[string]string{}
	for _, key := range approved.NewHostKeys {
		shown[key.Server] = key.Fingerprint
	}
	for _, key := range p.NewHostKeys {
		if fingerprint, listed := shown[key.Server]; listed && fingerprint != key.Fingerprint {
			servers = append(servers, key.Server)
		}
	}
	return servers
}
