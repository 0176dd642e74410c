package ledger

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
)

// HostMarkers is what a host's work directory shows of its tasks.
type HostMarkers struct {
	// Claimed is false if no cluster has claimed the work directory.
	Claimed bool `json:"claimed,omitempty"`
	// Tasks may list a task twice: once for its attempts, and once for its completion marker.
	Tasks []Marker `json:"tasks,omitempty"`
	// Inputs has the completion markers whose attempts have left a fingerprint of their inputs.
	Inputs []MarkerInputs `json:"given,omitempty"`
}

// Marker is the sign on a host that a task has started there.
type Marker struct {
	Task string `json:"task"`
	// Content is what the task's completion marker says. It is empty if the task has attempts but no such marker.
	Content digest.Digest `json:"content,omitempty"`
}

// MarkerInputs is what a task was given by the attempt that its completion marker names.
type MarkerInputs struct {
	Task      string `json:"task"`
	AttemptID string `json:"attempt"`
	// Inputs and Facts are only filled in for a recovery.
	Inputs digest.Digest  `json:"inputs,omitempty"`
	Facts  facts.Snapshot `json:"facts,omitempty"`
}

// Find returns a task's marker, and whether the task has started on the host. It prefers a completion marker.
func (h HostMarkers) Find(task string) (marker Marker, started bool) {
	for _, candidate := range h.Tasks {
		if !SameTask(candidate.Task, task) {
			continue
		}
		if candidate.Content != "" {
			return candidate, true
		}
		marker = candidate
		started = true
	}
	return marker, started
}

// inputsOf compares names exactly, because the host may have markers under several spellings of one name.
func (h HostMarkers) inputsOf(marker Marker) MarkerInputs {
	for _, inputs := range h.Inputs {
		if inputs.Task == marker.Task {
			return inputs
		}
	}
	return MarkerInputs{}
}

// MissesLastChange reports whether the task's marker was written by another attempt than the ledger's last install or
// update, as on a host that was restored from a snapshot. The marker's content cannot show that if only secrets,
// uploads or facts had changed.
func (h HostMarkers) MissesLastChange(entry Entry) bool {
	ranScript := entry.Last.isCompletedChange() && !entry.Last.FoundInstalled()
	hasInputs := entry.Inputs != "" || entry.Facts != ""
	if !ranScript || !hasInputs {
		return false
	}

	marker, _ := h.Find(entry.Task)
	writtenBy := h.inputsOf(marker).AttemptID
	return writtenBy != "" && writtenBy != entry.Last.ID && writtenBy != entry.RecoveredFrom
}

// WithRename returns the markers with that of a task's former name also listed under its present name.
// If the task has started under its present name, the old marker may be out of date, and is not copied.
func (h HostMarkers) WithRename(former, task string) HostMarkers {
	marker, startedAsFormer := h.Find(former)
	_, startedSince := h.Find(task)
	if !startedAsFormer || startedSince {
		return h
	}

	inputs := h.inputsOf(marker)
	marker.Task = task
	inputs.Task = task
	h.Tasks = append(slices.Clip(h.Tasks), marker)
	h.Inputs = append(slices.Clip(h.Inputs), inputs)
	return h
}
