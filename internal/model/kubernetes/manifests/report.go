package manifests

import (
	"slices"
	"strings"
)

// maxResults keeps a report within what a run can carry.
const maxResults = 200

// Action is what was done.
type Action string

// The actions. What is as it should be already has none.
const (
	Created     Action = "created"
	Changed     Action = "changed"
	Deleted     Action = "deleted"
	Installed   Action = "installed"
	Upgraded    Action = "upgraded"
	Uninstalled Action = "uninstalled"
	// Kept is for what has left the manifests or a release, and is still wanted or is not Slipway's to remove.
	Kept Action = "left"
)

// Result is what became of one object or release.
type Result struct {
	Action Action `json:"action"`
	Ref
	Detail string `json:"detail,omitempty"`
}

func (r Result) String() string {
	return strings.TrimSuffix(string(r.Action)+" "+r.Ref.String()+": "+r.Detail, ": ")
}

// Report is what a run has done about manifests and releases. Its JSON is what scripts get.
type Report struct {
	// Objects and Releases count those in the spec.
	Objects  int `json:"objects"`
	Releases int `json:"releases"`
	// Done is true once all is applied, and all that was dropped has been removed.
	Done    bool     `json:"done"`
	Results []Result `json:"results"`
	// Omitted counts the results that there was no room for.
	Omitted int `json:"omitted,omitempty"`
}

// Add records results, each once.
func (r *Report) Add(results ...Result) {
	for _, result := range results {
		switch {
		case result.Action == "" || slices.Contains(r.Results, result):
		case len(r.Results) < maxResults:
			r.Results = append(r.Results, result)
		default:
			r.Omitted++
		}
	}
}
