package render

import (
	"fmt"
	"io"

	"github.com/slipway/slipway/internal/delivery"
	"github.com/slipway/slipway/internal/text"
)

func deliveryNotes(report *delivery.Report) (notes []string) {
	if report == nil {
		return nil
	}
	for _, result := range report.Results {
		notes = append(notes, "kubernetes: "+text.Line(result.String(), 600))
	}
	return notes
}

func writeDelivery(out io.Writer, report *delivery.Report) {
	if report != nil && report.Done {
		fmt.Fprintf(out, "Kubernetes has the spec's %s and %s, after %s.\n",
			text.Count(report.Objects, "object"), text.Count(report.Releases, "release"), text.Count(len(report.Results)+report.Omitted, "change"))
	}
}
