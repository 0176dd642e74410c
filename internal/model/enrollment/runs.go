package enrollment

import (
	"slices"
	"time"
)

// NeedsRun reports whether any server is waiting for its tasks to be run.
func (r *Registry) NeedsRun() bool { return len(r.Due) > 0 || len(r.Running) > 0 }

// BeginRun adds the due servers to Running, just before a run is requested for them.
//
// It changes nothing if a run has been requested already. That is so after the workflow has continued as new during
// the request, and that run has only the servers that it started with.
func (r *Registry) BeginRun(now time.Time) {
	if !r.RunningSince.IsZero() {
		return
	}

	servers := slices.Concat(r.Running, r.Due)
	slices.Sort(servers)
	r.Running = slices.Compact(servers)
	r.Due = nil
	r.RunningSince = now
}

// PostponeRun records that the run could not start. Its servers are part of the next one.
func (r *Registry) PostponeRun() { r.RunningSince = time.Time{} }

// EndRun records that the run has ended, whether it succeeded or not.
func (r *Registry) EndRun() {
	r.Running = nil
	r.RunningSince = time.Time{}
}
