package manifests

import (
	"slices"
	"strings"
)

// maxResults keeps a report small enough to be part of a run's state.
const maxResults = 200

// Action is what was done to an object or a release. One that was already up to date has no action.
type Action string

// The actions.
const (
	Created     Action = "created"
	Changed     Action = "changed"
	Replaced    Action = "replaced"
	Deleted     Action = "deleted"
	Installed   Action = "installed"
	Upgraded    Action = "upgraded"
	Uninstalled Action = "uninstalled"
	// Kept means that a deletion or a change was not made, for the reason in the detail. For example, the spec still
	// needs a dropped object elsewhere, or a chart's CRD would remove a field.
	Kept Action = "left"
)

// Result is what happened to one object or release.
type Result struct {
	Action Action `json:"action"`
	Ref
	Detail string `json:"detail,omitempty"`
}

func (r Result) String() string {
	return strings.TrimSuffix(string(r.Action)+" "+r.Ref.String()+": "+r.Detail, ": ")
}

// Report is what a run has done to manifests and releases. Its JSON is part of the output that scripts read.
type Report struct {
	// Objects and Releases count those in the spec.
	Objects  int `json:"objects"`
	Releases int `json:"releases"`
	// Done is true once everything has been applied, and everything that the spec has dropped has been removed.
	Done    bool     `json:"done"`
	Results []Result `json:"results"`
	// Omitted counts the results that did not fit into the report.
	Omitted int `json:"omitted,omitempty"`
}

// Add records the results that have an action and are not recorded yet.
func (r *Report) Add(results ...Result) {
	for _, result := range results {
		if result.Action == "" || slices.Contains(r.Results, result) {
			continue
		}
		if len(r.Results) >= maxResults {
			r.Omitted++
			continue
		}
		r.Results = append(r.Results, result)
	}
}
