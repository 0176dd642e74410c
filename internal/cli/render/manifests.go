package render

import (
	"fmt"
	"io"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const maxManifestNoteLength = 600

// manifestNotes returns a line for each object or release that a run has changed so far. The report may be nil.
func manifestNotes(report *manifests.Report) []string {
	if report == nil {
		return nil
	}
	var notes []string
	for _, result := range report.Results {
		notes = append(notes, "kubernetes: "+text.Line(result.String(), maxManifestNoteLength))
	}
	return notes
}

// writeManifestTotals prints nothing unless all manifests and releases have been applied. The report may be nil.
func writeManifestTotals(out io.Writer, report *manifests.Report) {
	if report == nil || !report.Done {
		return
	}
	objects := text.Count(report.Objects, "object")
	releases := text.Count(report.Releases, "release")
	changes := text.Count(len(report.Results)+report.Omitted, "change")
	fmt.Fprintf(out, "Kubernetes has the spec's %s and %s, after %s.\n", objects, releases, changes)
}
