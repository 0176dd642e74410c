package cluster

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// These bounds keep a report small enough to be stored after every sync.
const (
	maxFindings = 100
	maxRemarks  = 20
	maxDetail   = 500
)

// SyncReport is what one sync has found. Its JSON is what scripts get.
type SyncReport struct {
	Generation int       `json:"generation"`
	Scheduled  bool      `json:"scheduled,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	EndedAt    time.Time `json:"ended_at"`
	// ComparedAt is when the cloud's resources were last compared with the plan, by this sync or an earlier one.
	ComparedAt time.Time  `json:"compared_at,omitzero"`
	Totals     SyncTotals `json:"totals"`
	// Drift has the first of the findings that Totals counts.
	Drift []Finding `json:"drift"`
	// Errors say what could not be seen or repaired; Notes, what was changed or left alone on purpose.
	Errors []string `json:"errors,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// SyncTotals counts what a sync has looked at.
type SyncTotals struct {
	// Servers leaves out the Busy ones, which a run is working on.
	Servers int `json:"servers"`
	Busy    int `json:"busy"`
	Running int `json:"running"`
	// Probed, Ready, Confirmed and Doubted count tasks, the last two those that have changed state.
	Probed      int `json:"probed"`
	Ready       int `json:"ready"`
	Confirmed   int `json:"confirmed"`
	Invalidated int `json:"doubted"`
	Drift       int `json:"drift"`
	Repaired    int `json:"repaired"`
}

// DriftKind says where something has drifted.
type DriftKind string

// The kinds of drift.
const (
	ServerDrift    DriftKind = "server"
	SSHDrift       DriftKind = "ssh"
	TaskDrift      DriftKind = "task"
	CloudDrift     DriftKind = "cloud"
	NodeLabelDrift DriftKind = "node"
)

// Finding is one way in which a cluster is not as it was applied.
type Finding struct {
	Kind     DriftKind `json:"kind"`
	Subject  string    `json:"subject"`
	Detail   string    `json:"detail"`
	Repaired bool      `json:"repaired,omitempty"`
}

// AddFindings counts each finding, and keeps the first.
func (r *SyncReport) AddFindings(findings ...Finding) {
	for _, finding := range findings {
		r.Totals.Drift++
		if finding.Repaired {
			r.Totals.Repaired++
		}
		r.keep(finding)
	}
}

func (r *SyncReport) keep(finding Finding) {
	if len(r.Drift) < maxFindings {
		finding.Detail = text.Line(finding.Detail, maxDetail)
		r.Drift = append(r.Drift, finding)
	}
}

// AddErrors records something that could not be seen or repaired.
func (r *SyncReport) AddErrors(why ...string) { r.Errors = remark(r.Errors, why) }

// AddNotes records something that was changed or left alone on purpose.
func (r *SyncReport) AddNotes(what ...string) { r.Notes = remark(r.Notes, what) }

func remark(lines, more []string) []string {
	for _, line := range more {
		line = text.Line(line, maxDetail)
		switch {
		case slices.Contains(lines, line):
		case len(lines) < maxRemarks:
			lines = append(lines, line)
		case len(lines) == maxRemarks:
			lines = append(lines, "and more")
		}
	}
	return lines
}

// Merge adds the report on a part of the cluster.
func (r *SyncReport) Merge(part SyncReport) {
	for _, finding := range part.Drift {
		r.keep(finding)
	}
	r.AddErrors(part.Errors...)
	r.AddNotes(part.Notes...)
	t, more := r.Totals, part.Totals
	r.Totals = SyncTotals{
		Servers: t.Servers + more.Servers, Busy: t.Busy + more.Busy, Running: t.Running + more.Running,
		Probed: t.Probed + more.Probed, Ready: t.Ready + more.Ready, Confirmed: t.Confirmed + more.Confirmed, Invalidated: t.Invalidated + more.Invalidated,
		Drift: t.Drift + more.Drift, Repaired: t.Repaired + more.Repaired,
	}
}

// SyncBasis is the state that a sync set out from.
type SyncBasis struct {
	Cluster    string `json:"cluster"`
	UID        string `json:"uid"`
	Generation int    `json:"generation"`
	// LastEndedRun is the number of the last run that had ended by then.
	LastEndedRun int       `json:"settled"`
	StartedAt    time.Time `json:"started_at"`
}

// IsCurrent reports whether what a sync has seen is still about this cluster as it should be.
func (b SyncBasis) IsCurrent(s *State) bool {
	return !s.Destroyed && b.UID == s.UID && b.Generation == s.Generation
}

// NoRunSince reports whether no run has been at work since the sync set out.
func (b SyncBasis) NoRunSince(s *State) bool {
	return b.IsCurrent(s) && s.NextRunNumber() == b.LastEndedRun+1
}

// MayHaveChangedServer reports whether a run may have changed a server since the sync set out, given the last run
// that it heard from. One that left the server out has not, but another may have come between.
func (b SyncBasis) MayHaveChangedServer(run int, leftOut bool) bool {
	return run > b.LastEndedRun+1 || run > b.LastEndedRun && !leftOut
}

// SyncResult is a report, and what it rests on.
type SyncResult struct {
	Basis  SyncBasis  `json:"basis"`
	Report SyncReport `json:"report"`
	// DriftUpdate is nil from a sync that announces its findings by itself.
	DriftUpdate *DriftUpdate `json:"news,omitempty"`
}

// RecordSync keeps the newest report, and drops one of an older generation. It returns the drift to announce.
func (s *State) RecordSync(result SyncResult) (found, cleared []Finding) {
	overtaken := s.LastSync != nil && result.Report.StartedAt.Before(s.LastSync.StartedAt)
	if overtaken || !result.Basis.IsCurrent(s) {
		return nil, nil
	}
	if result.DriftUpdate != nil {
		found, cleared = s.trackDrift(result.Report, *result.DriftUpdate)
	}
	s.LastSync = &result.Report
	return found, cleared
}

// RunAwaitingApply returns the run that has left the cluster half taken apart or only taken over, if no apply has come since.
// A repair would then do what nobody has approved.
func (s *State) RunAwaitingApply() *Run {
	for i, run := range slices.Backward(s.Runs) {
		switch {
		case run.Operation == Apply:
			return nil
		case run.Operation == Adopt, run.Operation == Recover, run.Operation == Destroy && run.State != Succeeded:
			return &s.Runs[i]
		}
	}
	return nil
}

// SameSubject reports whether two findings are about the same thing.
func (f Finding) SameSubject(other Finding) bool {
	return f.Kind == other.Kind && f.Subject == other.Subject
}
