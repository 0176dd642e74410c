package drift

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Drift clears only when it is seen to be gone. Being missing from a report proves nothing, since a sync may have
// been unable to look, or have had no room for it. So each part of a sync says which of the open findings it clears.

// Cleared returns the open findings of a kind that are not among all the present ones.
func Cleared(open []cluster.Finding, kind cluster.DriftKind, present []cluster.Finding) (cleared []cluster.Finding) {
	for _, finding := range open {
		if finding.Kind == kind && !slices.ContainsFunc(present, finding.SameSubject) {
			cleared = append(cleared, finding)
		}
	}
	return cleared
}

// Cleared returns the open findings about this server that the look has seen to be gone.
// It takes what the probes have said, by task.
func (l *ServerCheck) Cleared(open []cluster.Finding, answers map[string]ledger.ProbeResult) (cleared []cluster.Finding) {
	for _, finding := range open {
		if finding.Server() != l.record.Name || slices.ContainsFunc(l.Report.Drift, finding.SameSubject) {
			continue
		}
		if l.clears(finding, answers) {
			cleared = append(cleared, finding)
		}
	}
	return cleared
}

func (l *ServerCheck) clears(finding cluster.Finding, answers map[string]ledger.ProbeResult) bool {
	switch {
	case finding.Kind == cluster.ServerDrift:
		return l.ObservedState() == Running
	// A server that has left the spec is not probed any more.
	case l.record.Dropped:
		return true
	case finding.Kind == cluster.SSHDrift:
		return l.open && !l.options.SkipSSH
	}
	_, task, _ := strings.Cut(finding.Subject, "/")
	answer, asked := answers[task]
	hasNoProbe := asked && answer.Readiness == "" && !l.options.SkipSSH
	inSpec := slices.ContainsFunc(l.record.Entries, func(e ledger.Entry) bool { return e.Task == task && !e.Dropped })
	return answer.Readiness == ledger.Ready || hasNoProbe || !inSpec
}

// ClearedNodes returns the open findings about nodes that a comparison of their labels has seen to be gone.
func ClearedNodes(open []cluster.Finding, labels converge.LabelDrift) []cluster.Finding {
	if labels.Unknown != "" || labels.Count > len(labels.Changes) {
		return nil
	}
	var present []cluster.Finding
	for _, node := range labels.AbsentRequired {
		present = append(present, cluster.Finding{Kind: cluster.NodeLabelDrift, Subject: node})
	}
	for _, change := range labels.Changes {
		present = append(present, cluster.Finding{Kind: cluster.NodeLabelDrift, Subject: change.Node})
	}
	return Cleared(open, cluster.NodeLabelDrift, present)
}

// ClearedPublication returns the open findings about balancers and DNS that a pass has neither changed nor failed at.
func ClearedPublication(open []cluster.Finding, pass publish.Report) []cluster.Finding {
	var present []cluster.Finding
	for _, change := range pass.Changes {
		present = append(present, cluster.Finding{Kind: PublicationDrift, Subject: publicationSubject(change)})
	}
	return slices.DeleteFunc(Cleared(open, PublicationDrift, present), func(finding cluster.Finding) bool {
		// An error names its balancer or its record, and the name of a record ends with its zone.
		name := strings.TrimPrefix(finding.Subject, string(publish.KindZone)+" ")
		return slices.ContainsFunc(pass.Errors, func(line string) bool { return strings.Contains(line, name) })
	})
}
