package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// refresher compares the state with what was observed on the hosts. It corrects the roster's copies of the ledgers,
// from which the tasks are planned later.
type refresher struct {
	state cluster.State
	tasks []desired.Task
	force bool
	out   *draft

	// isOvertaken is true once a host has shown a state mark that this state does not know.
	isOvertaken bool
}

// refreshHosts reports whether this state is still the one that owns the hosts.
func refreshHosts(in Input, servers roster, out *draft) bool {
	if in.NoRefresh {
		out.warn("--no-refresh: no host was logged in to, so the plan trusts what the state says of them")
		return true
	}

	r := refresher{state: in.State, tasks: in.Desired.Tasks, force: in.Force, out: out}
	for _, s := range servers.inSpec() {
		if s.record.Observed != nil {
			r.refresh(s, s.record.Observed)
		}
	}
	return !r.isOvertaken && out.Work.ForeignStateRefusal == ""
}

func (r *refresher) refresh(s *server, host *HostObservation) {
	// What a host that does not answer has installed is unknown. Its ledger stays as it is.
	if host.Error != "" {
		s.record.UpToDate = false
		r.out.Unreachable = append(r.out.Unreachable, s.Name)
		r.out.warn("%s could not be compared with the state, so an apply will fail on it: %s", s.Name, host.Error)
		return
	}
	r.addNewHostKeys(host.NewKeys)

	if host.Claimed && host.Owner != r.state.UID {
		s.record.UpToDate = false
		r.checkForeignHost(s, host)
		return
	}
	if err := r.state.Marks.Check(s.Name, host.StateMark); err != nil {
		// One refusal is enough, however many hosts have the other copy's mark.
		if !r.isOvertaken {
			r.out.refuseWith(err)
		}
		r.isOvertaken = true
		return
	}

	hasPinnedKey := host.HostKey == host.PinnedKey
	if !host.Claimed || !hasPinnedKey {
		s.record.UpToDate = false
	}
	// A host with another key and without Slipway's directory is another machine, so its markers mean nothing.
	// The run refuses it, or resets its tasks if it has enrolled again.
	isOtherMachine := !host.Claimed && !hasPinnedKey
	if isOtherMachine && !r.force {
		return
	}

	differences := r.markerDifferences(s, host.HostMarkers)
	if len(differences) > 0 {
		s.record.UpToDate = false
		r.acceptMarkers(s, differences)
	}
}

// addNewHostKeys lists a bastion once, however many servers are behind it.
func (r *refresher) addNewHostKeys(keys []HostKey) {
	for _, key := range keys {
		if !slices.Contains(r.out.NewHostKeys, key) {
			r.out.NewHostKeys = append(r.out.NewHostKeys, key)
		}
	}
}

// checkForeignHost refuses a host on which another state has completed a task, unless the request has --force.
func (r *refresher) checkForeignHost(s *server, host *HostObservation) {
	hasCompletedTask := slices.ContainsFunc(host.Tasks, func(marker ledger.Marker) bool { return marker.Content != "" })
	if hasCompletedTask && !r.force {
		err := ownership.ForeignHostError(host.Dir, r.state.Cluster, host.Owner)
		r.out.refuseForeignState(s.Name + ": " + err.Error())
	}
}

// markerDifferences leaves out the tasks that are not expected to have a marker: those that run on the worker, and
// those from the server's image whose markers have yet to be written.
func (r *refresher) markerDifferences(s *server, markers ledger.HostMarkers) []ledger.Marker {
	formerNames := map[string]string{}
	unmarked := slices.Clone(s.record.Unmarked)
	for _, index := range s.want.Tasks {
		task := &r.tasks[index]
		formerNames[task.Name] = task.RenamedFrom
		if task.Local {
			unmarked = append(unmarked, task.Name)
		}
	}

	differences := s.record.MarkerDifferences(markers, formerNames)
	isUnmarked := func(marker ledger.Marker) bool { return slices.Contains(unmarked, marker.Task) }
	return slices.DeleteFunc(differences, isUnmarked)
}

// acceptMarkers makes the ledger follow the host. With --force, a lost marker is written again from the ledger instead.
func (r *refresher) acceptMarkers(s *server, differences []ledger.Marker) {
	var lost, restored, otherVersion []string
	for _, marker := range differences {
		entry := s.record.Entry(marker.Task)
		switch {
		case entry.LostMarker() && marker.Content == entry.Content:
			restored = append(restored, marker.Task)
		case marker.Content != "":
			otherVersion = append(otherVersion, marker.Task)
		case r.force:
			s.work.RewriteMarkers = append(s.work.RewriteMarkers, marker.Task)
			marker.Content = entry.Content
		default:
			lost = append(lost, marker.Task)
		}
		s.work.Markers = append(s.work.Markers, marker)
	}

	if len(lost) > 0 {
		r.out.warn("%s has lost the completion markers of %s, so whether they are installed is unknown; "+
			"install one again with --rerun, or keep it with slipway state set TASK completed", s.Name, text.List(lost))
	}
	if len(otherVersion) > 0 {
		r.out.warn("%s has another version of %s than this state has installed, and the plan goes by the host",
			s.Name, text.List(otherVersion))
	}
	if len(restored) > 0 {
		r.out.addUpdate(KindHost, s.Name, "record that the markers of "+text.List(restored)+" are back")
	}
	if len(s.work.RewriteMarkers) > 0 {
		r.out.addUpdate(KindHost, s.Name, "write the lost markers of "+text.List(s.work.RewriteMarkers)+" again")
	}

	// The record still shares these slices with the input.
	s.record.Entries = slices.Clone(s.record.Entries)
	s.record.Events = slices.Clone(s.record.Events)
	s.record.RefreshFromMarkers(s.work.Markers, ledger.Cause{})
}
