package render

import (
	"fmt"
	"io"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func deliveryNotes(report *manifests.Report) (notes []string) {
	if report == nil {
		return nil
	}
	for _, result := range report.Results {
		notes = append(notes, "kubernetes: "+text.Line(result.String(), 600))
	}
	return notes
}

func writeDelivery(out io.Writer, report *manifests.Report) {
	if report != nil && report.Done {
		fmt.Fprintf(out, "Kubernetes has the spec's %s and %s, after %s.\n",
			text.Count(report.Objects, "object"), text.Count(report.Releases, "release"), text.Count(len(report.Results)+report.Omitted, "change"))
	}
}
