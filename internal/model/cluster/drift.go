package cluster

import (
	"slices"

	"github.com/slipway/slipway/internal/base/text"
)

// maxOpenDrift keeps the state small. Further drift gets its events once some has cleared.
const maxOpenDrift = 500

// DriftUpdate is what a sync tells the cluster so that it can emit drift events. The cluster emits them, because it
// alone knows which findings have had one.
type DriftUpdate struct {
	// EmitsEvents is true if an event sink accepts drift events.
	EmitsEvents bool `json:"announces,omitempty"`
	// Cleared holds the open findings that the sync has checked, and found to be gone.
	Cleared []Finding `json:"cleared,omitempty"`
}

// OpenFindings returns the findings that have had a "found" event and no "cleared" event, without their details.
func (s *State) OpenFindings() []Finding {
	if s.TracksDrift || s.LastSync == nil {
		return slices.Clone(s.OpenDrift)
	}

	var open []Finding
	for _, finding := range unrepaired(s.LastSync.Drift) {
		open = append(open, finding.withoutDetail())
	}
	return open
}

// OrphanedDrift returns the open findings that no sync will check again, since their server or the cluster is gone.
func (s *State) OrphanedDrift() []Finding {
	open := s.OpenFindings()
	if s.Destroyed || len(open) == 0 {
		return open
	}

	isMember := make(map[string]bool, len(s.Roster))
	for _, member := range s.Roster {
		isMember[member.Name] = true
	}
	return slices.DeleteFunc(open, func(finding Finding) bool {
		server := finding.Server()
		return server == "" || isMember[server]
	})
}

// CloseDrift removes findings from the open ones.
func (s *State) CloseDrift(cleared []Finding) {
	s.OpenDrift = slices.DeleteFunc(s.OpenFindings(), func(finding Finding) bool { return hasSubject(cleared, finding) })
	s.TracksDrift = true
}

// updateOpenDrift opens and closes findings after a sync, and returns those that need an event.
// A finding stays open if the sync could not check it, or had no room to list it.
func (s *State) updateOpenDrift(report SyncReport, update DriftUpdate) (found, cleared []Finding) {
	if !update.EmitsEvents {
		s.TracksDrift = true
		return nil, nil
	}

	current := unrepaired(report.Drift)
	var open []Finding
	for _, finding := range s.OpenFindings() {
		// A finding that is in the report, and not among the current ones, has been repaired.
		wasChecked := hasSubject(update.Cleared, finding) || hasSubject(report.Drift, finding)
		if wasChecked && !hasSubject(current, finding) {
			cleared = append(cleared, finding)
		} else {
			open = append(open, finding)
		}
	}

	for _, finding := range current {
		if len(open) < maxOpenDrift && !hasSubject(open, finding) {
			found = append(found, finding)
			open = append(open, finding.withoutDetail())
		}
	}

	s.OpenDrift = open
	s.TracksDrift = true
	return found, cleared
}

// unrepaired returns one finding for each subject that still differs, with the details of all its findings.
func unrepaired(findings []Finding) []Finding {
	var merged []Finding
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

func hasSubject(findings []Finding, finding Finding) bool {
	return slices.ContainsFunc(findings, finding.SameSubject)
}

func (f Finding) withoutDetail() Finding {
	return Finding{Kind: f.Kind, Subject: f.Subject}
}
