package drift

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// PublicationDrift is drift in load balancers and DNS.
const PublicationDrift cluster.DriftKind = "publication"

// PublicationReport counts as drift what a publisher's pass has changed or, in a dry run, would change.
// An instance that is down, and has been taken out already, is only a note.
func PublicationReport(pass publish.Report) cluster.SyncReport {
	var report cluster.SyncReport
	report.AddFindings(publicationFindings(pass)...)
	report.AddErrors(pass.Errors...)
	report.AddNotes(pass.Warnings...)
	return report
}

// ClearedPublication returns the open findings about resources that a pass has neither changed nor failed to reconcile.
func ClearedPublication(open []cluster.Finding, pass publish.Report) []cluster.Finding {
	hasError := func(finding cluster.Finding) bool {
		// An error names its load balancer or its record. A zone is named only as the end of a record's name.
		name := strings.TrimPrefix(finding.Subject, string(publish.KindZone)+" ")
		return slices.ContainsFunc(pass.Errors, func(line string) bool { return strings.Contains(line, name) })
	}

	unchanged := Cleared(open, PublicationDrift, publicationFindings(pass))
	return slices.DeleteFunc(unchanged, hasError)
}

func publicationFindings(pass publish.Report) []cluster.Finding {
	var findings []cluster.Finding
	for _, change := range pass.Changes {
		findings = append(findings, cluster.Finding{
			Kind:     PublicationDrift,
			Subject:  string(change.Kind) + " " + change.Name,
			Detail:   strings.TrimSuffix(string(change.Action)+": "+change.Detail, ": "),
			Repaired: !pass.DryRun,
		})
	}
	return findings
}
