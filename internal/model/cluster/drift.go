package cluster

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// maxOpenDrift keeps the state small. Further drift is announced once some has cleared.
const maxOpenDrift = 500

// DriftUpdate is what a sync tells the cluster, which alone knows what has been announced.
type DriftUpdate struct {
	// EmitsEvents is true if a sink wants to hear of drift.
	EmitsEvents bool `json:"announces,omitempty"`
	// Cleared has the open findings that the sync has looked at, and found mended.
	Cleared []Finding `json:"cleared,omitempty"`
}

// Server returns the name of the server that the finding is about, or "" if it is about something else.
func (f Finding) Server() string {
	if f.Kind != ServerDrift && f.Kind != SSHDrift && f.Kind != TaskDrift {
		return ""
	}
	server, _, _ := strings.Cut(f.Subject, "/")
	return server
}

// OpenFindings returns the drift that has been announced as found and not yet as cleared, without the details.
func (s *State) OpenFindings() []Finding {
	if s.TracksDrift || s.LastSync == nil {
		return slices.Clone(s.OpenDrift)
	}
	var open []Finding
	for _, finding := range unrepaired(s.LastSync.Drift) {
		open = append(open, Finding{Kind: finding.Kind, Subject: finding.Subject})
	}
	return open
}

// unrepaired returns one finding for each subject that still differs.
func unrepaired(findings []Finding) (merged []Finding) {
	for _, finding := range findings {
		if finding.Repaired {
			continue
		}
		i := slices.IndexFunc(merged, finding.SameSubject)
		if i < 0 {
			merged = append(merged, finding)
		} else {
			merged[i].Detail = text.Line(merged[i].Detail+"; "+finding.Detail, maxDetail)
		}
	}
	return merged
}

// trackDrift updates the open drift from a sync, and returns what is to be announced.
// What the sync could not see, or had no room for, stays open.
func (s *State) trackDrift(report SyncReport, news DriftUpdate) (found, cleared []Finding) {
	if !news.EmitsEvents {
		s.TracksDrift = true
		return nil, nil
	}
	present := unrepaired(report.Drift)
	var open []Finding
	for _, finding := range s.OpenFindings() {
		// One that is in the report and not present has been repaired.
		mended := slices.ContainsFunc(news.Cleared, finding.SameSubject) || slices.ContainsFunc(report.Drift, finding.SameSubject)
		if mended && !slices.ContainsFunc(present, finding.SameSubject) {
			cleared = append(cleared, finding)
		} else {
			open = append(open, finding)
		}
	}
	for _, finding := range present {
		if len(open) < maxOpenDrift && !slices.ContainsFunc(open, finding.SameSubject) {
			found = append(found, finding)
			open = append(open, Finding{Kind: finding.Kind, Subject: finding.Subject})
		}
	}
	s.OpenDrift, s.TracksDrift = open, true
	return found, cleared
}

// OrphanedDrift returns the open drift that no sync will look at again, since its server or the whole cluster is gone.
func (s *State) OrphanedDrift() []Finding {
	open := s.OpenFindings()
	if s.Destroyed || len(open) == 0 {
		return open
	}
	members := make(map[string]bool, len(s.Roster))
	for _, member := range s.Roster {
		members[member.Name] = true
	}
	return slices.DeleteFunc(open, func(f Finding) bool { return f.Server() == "" || members[f.Server()] })
}

// CloseDrift takes findings out of the open drift.
func (s *State) CloseDrift(cleared []Finding) {
	s.OpenDrift = slices.DeleteFunc(s.OpenFindings(), func(f Finding) bool { return slices.ContainsFunc(cleared, f.SameSubject) })
	s.TracksDrift = true
}
