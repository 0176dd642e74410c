package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Refresh is what a host showed when Slipway logged in to it for a plan.
type Refresh struct {
	// Fault says why it could not be read. Nothing else is set then.
	Fault string
	ledger.Traces
	Dir, Owner string
	Mark       ownership.Mark
	// NewKeys are those that nothing vouches for, and that a run would pin.
	NewKeys []HostKey
	// HostKey is the key that the host presented, and Pinned the one that the state has.
	HostKey, Pinned hostkey.Key
}

// refresh compares the state with what the hosts show, and corrects the ledgers that the tasks are planned from.
func (b *builder) refresh() {
	if b.NoRefresh {
		b.warn("--no-refresh: no host was logged in to, so the plan trusts what the state says of them")
		return
	}
	for i, server := range b.Plan.Servers {
		switch seen := b.Known[i].Refresh; {
		case seen == nil:
		case seen.Fault != "":
			b.Known[i].Rests = false
			b.out.Unreachable = append(b.out.Unreachable, server.Name)
			b.warn("%s could not be compared with the state, so an apply will fail on it: %s", server.Name, seen.Fault)
		default:
			b.noteNewKeys(seen.NewKeys)
			b.compareHost(i, server, seen)
		}
	}
}

// noteNewKeys lists a bastion once, however many servers are behind it.
func (b *builder) noteNewKeys(keys []HostKey) {
	for _, key := range keys {
		if !slices.Contains(b.out.FirstContact, key) {
			b.out.FirstContact = append(b.out.FirstContact, key)
		}
	}
}

func (b *builder) compareHost(i int, server desired.Server, seen *Refresh) {
	known := &b.Known[i]
	if seen.Claimed && seen.Owner != b.owner.UID {
		known.Rests = false
		hasCompleted := slices.ContainsFunc(seen.Tasks, func(t ledger.Trace) bool { return t.Content != "" })
		if hasCompleted && !b.Force {
			b.refuseForeign(server.Name + ": " + ownership.ForeignHost(seen.Dir, b.owner.Cluster, seen.Owner).Error())
		}
		return
	}
	if err := b.State.Marks.Check(server.Name, seen.Mark); err != nil {
		b.refuseOvertaken(err)
		return
	}
	known.Rests = known.Rests && seen.Claimed && seen.HostKey == seen.Pinned
	// Another key and no folder is another machine. The run refuses it, or starts it afresh if it has enrolled again.
	if !seen.Claimed && seen.HostKey != seen.Pinned && !b.Force {
		return
	}
	differences := b.differences(known, server, seen.Traces)
	if len(differences) == 0 {
		return
	}
	known.Rests = false
	b.takeDifferences(i, server.Name, differences)
}

// differences leaves out the tasks that have no marker on the host: the worker's, and those that an image has just brought.
func (b *builder) differences(known *Known, server desired.Server, host ledger.Traces) []ledger.Trace {
	formerNames := map[string]string{}
	unmarked := slices.Clone(known.Unmarked)
	for _, index := range server.Tasks {
		task := &b.Plan.Tasks[index]
		formerNames[task.Name] = task.RenamedFrom
		if task.Local {
			unmarked = append(unmarked, task.Name)
		}
	}
	return slices.DeleteFunc(known.Differences(host, formerNames), func(t ledger.Trace) bool { return slices.Contains(unmarked, t.Task) })
}

func (b *builder) takeDifferences(i int, server string, differences []ledger.Trace) {
	orders := &b.orders[i]
	var gone, back, other []string
	for _, marker := range differences {
		entry := b.Known[i].Entry(marker.Task)
		switch {
		case entry.LostMarker() && marker.Content == entry.Content:
			back = append(back, marker.Task)
			orders.Markers = append(orders.Markers, marker)
		case marker.Content != "":
			other = append(other, marker.Task)
			orders.Markers = append(orders.Markers, marker)
		case b.Force:
			orders.Remark = append(orders.Remark, marker.Task)
			orders.Markers = append(orders.Markers, ledger.Trace{Task: marker.Task, Content: entry.Content})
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
	if len(orders.Remark) > 0 {
		details := []string{"write the lost markers of " + text.List(orders.Remark) + " again"}
		b.change(Change{Action: Update, Kind: KindHost, Name: server, Details: details})
	}
	known := &b.Known[i]
	known.Entries, known.Events = slices.Clone(known.Entries), slices.Clone(known.Events)
	known.Ledger.Refresh(orders.Markers, ledger.Cause{})
}

// ChangedKeys names the hosts that show another key than they did when the approved plan was made.
func (p *Preview) ChangedKeys(approved *Preview) (servers []string) {
	shown := map[string]string{}
	for _, key := range approved.FirstContact {
		shown[key.Server] = key.Fingerprint
	}
	for _, key := range p.FirstContact {
		if fingerprint, listed := shown[key.Server]; listed && fingerprint != key.Fingerprint {
			servers = append(servers, key.Server)
		}
	}
	return servers
}
