package drift

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// PublicationDrift is the kind of drift that load balancers and DNS have.
const PublicationDrift cluster.DriftKind = "publication"

// PublicationReport counts as drift what a pass has changed or would. An instance that is down and withdrawn is only a note.
func PublicationReport(pass publish.Report) (report cluster.SyncReport) {
	for _, change := range pass.Changes {
		report.AddFindings(cluster.Finding{
			Kind: PublicationDrift, Subject: publicationSubject(change),
			Detail: strings.TrimSuffix(string(change.Action)+": "+change.Detail, ": "), Repaired: !pass.DryRun,
		})
	}
	report.AddErrors(pass.Errors...)
	report.AddNotes(pass.Warnings...)
	return report
}

func publicationSubject(change publish.Change) string {
	return fmt.Sprintf("%s %s", change.Kind, change.Name)
}
