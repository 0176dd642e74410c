package ledger

import (
	"slices"
	"strings"
)

// ReasonMarkerGone is the reason of a task that is unknown because its host no longer has its completion marker.
const ReasonMarkerGone = "its completion marker is gone from the host"

// LostMarker reports whether the task is unknown only because its marker was found to be gone.
func (e Entry) LostMarker() bool { return e.WasCompleted() && e.Reason == ReasonMarkerGone }

// MarkerDifferences returns the completed tasks of which the host's markers say something else: with the content that the
// marker has, or with none if the marker is gone. formerNames has the spec's renamed_from, by task.
func (l *Ledger) MarkerDifferences(host HostMarkers, formerNames map[string]string) (differences []Marker) {
	for _, entry := range l.Entries {
		marker, started := host.Find(entry.Task)
		switch {
		case entry.Dropped || entry.HasOpenAttempt() || entry.Last.Local:
		// The marker is still gone, or has come back with its disk.
		case entry.LostMarker():
			differences = append(differences, Marker{Task: entry.Task, Content: marker.Content})
		case entry.State != Completed:
		// A change that has failed leaves the marker in doubt, which the ledger knows already.
		case started && entry.Incomplete:
		case marker.Content == "" && !l.hasMarkerUnderFormerName(entry, host, formerNames[entry.Task]):
			differences = append(differences, Marker{Task: entry.Task})
		case marker.Content != "" && marker.Content != entry.Content:
			differences = append(differences, marker)
		case host.MissesLastChange(entry):
			differences = append(differences, Marker{Task: entry.Task, Content: IncompleteContent})
		}
	}
	return differences
}

// hasMarkerUnderFormerName looks beyond the spec, which may have dropped its renamed_from since.
func (l *Ledger) hasMarkerUnderFormerName(entry Entry, host HostMarkers, renamedFrom string) bool {
	lastRunAs, _, _ := strings.Cut(entry.Last.ID, "/")
	names := []string{renamedFrom, entry.MarkedAs, lastRunAs}
	for _, event := range l.Events {
		if event.Kind == EventRenamed && SameTask(event.Task, entry.Task) {
			names = append(names, strings.TrimPrefix(event.Detail, "was "))
		}
	}
	return slices.ContainsFunc(host.Tasks, func(marker Marker) bool {
		if marker.Content == "" || l.Entry(marker.Task).HasRun() {
			return false
		}
		return marker.Content == entry.Content || slices.ContainsFunc(names, func(name string) bool { return SameTask(name, marker.Task) })
	})
}

// RefreshFromMarkers takes the host's word on the differences. A task whose marker is gone becomes unknown, and not pending:
// a folder that was cleaned up is no reason to install a database again.
func (l *Ledger) RefreshFromMarkers(differences []Marker, cause Cause) {
	for _, marker := range differences {
		entry := l.Find(marker.Task)
		if entry != nil && entry.LostMarker() && marker.Content != "" {
			l.RecordProbe(entry.Task, Ready.Because("its completion marker is back"), false, cause)
		}
		switch {
		case entry == nil || entry.State != Completed || entry.Content == marker.Content:
		case marker.Content == "":
			l.RecordProbe(entry.Task, NotReady.Because(ReasonMarkerGone), false, cause)
		case marker.Content == IncompleteContent:
			entry.Incomplete = true
			l.record(Event{Cause: cause, Kind: EventCorrected, Task: entry.Task, Detail: "the host's marker says that a change did not finish"})
		default:
			entry.Content = marker.Content
			l.record(Event{Cause: cause, Kind: EventCorrected, Task: entry.Task, Detail: "the host's marker names another version"})
		}
	}
}
