package drift

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// NeedsProbeScript reports whether to run a task's probe.sh. fromKubernetes is the result of the task's workload
// probe, which takes precedence, or the zero value if it has none.
func (o Options) NeedsProbeScript(task *desired.Task, fromKubernetes ledger.ProbeResult) bool {
	hasScript := task.Probe.ScriptTimeout > 0
	// The script of a local task runs on the worker, and needs no SSH.
	mayRun := task.Local || !o.SkipSSH
	return fromKubernetes.Readiness == "" && hasScript && mayRun
}

// Marker is a completion marker to write on a host.
type Marker struct {
	Task    string
	Content digest.Digest
}

// MissingMarkers returns a marker for each task that this check has confirmed, and that has none on the host.
// Without it, the task's state could not be recovered from the host.
func (c *ServerCheck) MissingMarkers() []Marker {
	var markers []Marker
	for _, entry := range c.record.Entries {
		confirmed := slices.ContainsFunc(c.observation.Answers, func(answer TaskAnswer) bool {
			return answer.Task == entry.Task && answer.Readiness == ledger.Ready
		})
		if !confirmed {
			continue
		}

		switch {
		case entry.Incomplete:
			markers = append(markers, Marker{Task: entry.Task, Content: ledger.IncompleteContent})
		case !entry.WasCompleted():
			markers = append(markers, Marker{Task: entry.Task, Content: entry.Origin.Content})
		case entry.LostMarker():
			markers = append(markers, Marker{Task: entry.Task, Content: entry.Content})
		}
	}
	return markers
}
