package ledger

import (
	"slices"
	"strings"
)

// ReasonMarkerGone is the reason of a task that is unknown because its host has lost its completion marker.
// Stored entries are compared with it, so the text must stay as it is.
const ReasonMarkerGone = "its completion marker is gone from the host"

// LostMarker reports whether the task is unknown only because its marker was found to be gone.
func (e Entry) LostMarker() bool { return e.WasCompleted() && e.Reason == ReasonMarkerGone }

// MarkerDifferences returns the completed tasks about which the host's markers disagree with the ledger. Each comes
// with the content that the host has, which is empty if the marker is gone. formerNames has each task's renamed_from.
func (l *Ledger) MarkerDifferences(host HostMarkers, formerNames map[string]string) []Marker {
	var differences []Marker
	for _, entry := range l.Entries {
		marker, differs := l.compareWithMarker(entry, host, formerNames[entry.Task])
		if differs {
			differences = append(differences, marker)
		}
	}
	return differences
}

func (l *Ledger) compareWithMarker(entry Entry, host HostMarkers, renamedFrom string) (onHost Marker, differs bool) {
	if entry.Dropped || entry.HasOpenAttempt() || entry.Last.Local {
		return Marker{}, false
	}

	marker, started := host.Find(entry.Task)
	switch {
	case entry.LostMarker():
		// The marker is either still gone, or has come back with its disk. Both are reported.
		return Marker{Task: entry.Task, Content: marker.Content}, true
	case entry.State != Completed:
		return Marker{}, false
	case started && entry.Incomplete:
		// After a failed change the marker names no version, which the ledger knows already.
		return Marker{}, false
	case marker.Content == "" && !l.hasMarkerUnderFormerName(entry, host, renamedFrom):
		return Marker{Task: entry.Task}, true
	case marker.Content != "" && marker.Content != entry.Content:
		return marker, true
	case host.MissesLastChange(entry):
		return Marker{Task: entry.Task, Content: IncompleteContent}, true
	default:
		return Marker{}, false
	}
}

// hasMarkerUnderFormerName reports whether a completion marker that belongs to no other task has one of the entry's
// former names, or its content. It also looks for those names in the ledger, because the spec may have dropped its
// renamed_from.
func (l *Ledger) hasMarkerUnderFormerName(entry Entry, host HostMarkers, renamedFrom string) bool {
	formerNames := []string{renamedFrom, entry.MarkedAs, taskOfAttemptID(entry.Last.ID)}
	for _, event := range l.Events {
		if event.Kind == EventRenamed && SameTask(event.Task, entry.Task) {
			formerNames = append(formerNames, strings.TrimPrefix(event.Detail, renamedDetailPrefix))
		}
	}

	return slices.ContainsFunc(host.Tasks, func(marker Marker) bool {
		if marker.Content == "" || l.Entry(marker.Task).HasRun() {
			return false
		}
		hasFormerName := slices.ContainsFunc(formerNames, func(name string) bool { return SameTask(name, marker.Task) })
		return hasFormerName || marker.Content == entry.Content
	})
}

// RefreshFromMarkers changes the ledger to agree with the result of [Ledger.MarkerDifferences].
//
// A task whose marker is gone becomes unknown rather than pending, because a work directory that was cleaned up is no
// reason to install a database again.
func (l *Ledger) RefreshFromMarkers(differences []Marker, cause Cause) {
	for _, marker := range differences {
		entry := l.Find(marker.Task)
		if entry == nil {
			continue
		}
		if entry.LostMarker() && marker.Content != "" {
			l.RecordProbe(entry.Task, Ready.Because("its completion marker is back"), false, cause)
		}
		if entry.State != Completed || entry.Content == marker.Content {
			continue
		}

		switch marker.Content {
		case "":
			l.RecordProbe(entry.Task, NotReady.Because(ReasonMarkerGone), false, cause)
		case IncompleteContent:
			entry.Incomplete = true
			l.logTaskEvent(EventCorrected, entry.Task, "the host's marker says that a change did not finish", cause)
		default:
			entry.Content = marker.Content
			l.logTaskEvent(EventCorrected, entry.Task, "the host's marker names another version", cause)
		}
	}
}
