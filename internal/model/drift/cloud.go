package drift

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// compareEvery spares the rate limit: a comparison lists every kind of resource, however small the cluster.
const compareEvery = time.Minute

// Comparison is how the cloud's resources once differed from the plan.
type Comparison struct {
	At       time.Time         `json:"at"`
	Findings []cluster.Finding `json:"findings,omitempty"`
}

// LastComparison returns the last sync's, unless a run has ended since.
func LastComparison(state *cluster.State) (last Comparison) {
	report := state.LastSync
	if report == nil || slices.ContainsFunc(state.Runs, func(run cluster.Run) bool { return run.EndedAt.After(report.ComparedAt) }) {
		return last
	}
	last.At = report.ComparedAt
	for _, finding := range report.Drift {
		if finding.Kind == cluster.CloudDrift && !finding.Repaired {
			last.Findings = append(last.Findings, finding)
		}
	}
	return last
}

// IsFresh reports whether a scheduled sync may repeat the comparison's findings, and not make its own.
func (c Comparison) IsFresh(now time.Time) bool { return now.Sub(c.At) < compareEvery }

// Difference is drift in the cloud and, if a sync can put it right, how.
type Difference struct {
	cluster.Finding
	Repair desired.Repair  `json:"repair,omitempty"`
	Step   *changeset.Step `json:"step,omitempty"`
}

// CompareHetzner returns what applying the input's plan again would change at Hetzner.
func CompareHetzner(input changeset.Input) (differences []Difference) {
	result := changeset.Compute(input)
	add := func(subject, detail string) *Difference {
		differences = append(differences, Difference{Finding: cluster.Finding{Kind: cluster.CloudDrift, Subject: subject, Detail: detail}})
		return &differences[len(differences)-1]
	}
	for _, refusal := range result.Refusals {
		add("plan", "an apply would be refused: "+refusal)
	}
	// A refusal leaves the rest of the work in doubt, such as that of a state that has been superseded.
	repairable := len(result.Refusals) == 0
	for _, change := range result.Changes {
		// A key is only ever wanted for the sake of a server that is to be made.
		if change.Kind == changeset.KindHost || change.Kind == changeset.KindSettings || change.Kind == inventory.KindSSHKey {
			continue
		}
		subject := string(change.Kind) + " " + change.Name
		step := relabelling(input, change)
		if step != nil && repairable {
			d := add(subject, describe(change.Action, changeset.DetailSetLabels))
			d.Repair, d.Step = desired.RepairLabels, step
			change.Details = slices.DeleteFunc(change.Details, func(detail string) bool { return detail == changeset.DetailSetLabels })
			if len(change.Details) == 0 {
				continue
			}
		}
		d := add(subject, describe(change.Action, change.Details...))
		if step := firewalling(result.Work, change); step != nil && repairable {
			d.Repair, d.Step = desired.RepairFirewall, step
		}
	}
	return differences
}

func describe(action changeset.Action, details ...string) string {
	return strings.TrimSuffix("an apply would "+string(action)+" it: "+strings.Join(details, "; "), ": ")
}

// relabelling returns the step that gives a server the labels that its last apply gave it.
func relabelling(input changeset.Input, change changeset.Change) *changeset.Step {
	i := slices.IndexFunc(input.Records, func(known changeset.ServerRecord) bool { return known.ProviderID == change.ID })
	if change.Kind != inventory.KindServer || i < 0 || i >= len(input.Desired.Servers) || !slices.Contains(change.Details, changeset.DetailSetLabels) {
		return nil
	}
	// Labels that no apply has set yet are not for a sync to set.
	if !maps.Equal(input.Records[i].HetznerLabels, input.Desired.Servers[i].Labels) {
		return nil
	}
	return &changeset.Step{Verb: changeset.VerbRelabel, Resource: cluster.Resource{Kind: change.Kind, Name: change.Name, ID: change.ID}, Labels: input.Records[i].HetznerLabels}
}

// firewalling returns the step that makes a firewall as it should be. It takes none off a server, and deletes none.
func firewalling(work changeset.Work, change changeset.Change) *changeset.Step {
	i := slices.IndexFunc(work.Setup, func(step changeset.Step) bool {
		return step.Verb == changeset.VerbEnsure && step.Kind == inventory.KindFirewall && step.Kind == change.Kind && step.Name == change.Name
	})
	if i < 0 {
		return nil
	}
	return &work.Setup[i]
}
