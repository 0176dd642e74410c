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

const (
	// comparisonLifetime is how long scheduled syncs reuse a comparison. That saves Hetzner's rate limit, since a
	// comparison lists every kind of resource, however small the cluster is.
	comparisonLifetime = time.Minute
	// maxDifferences keeps the differences of one sync within one Temporal payload. The next sync gets to the rest.
	maxDifferences = 100
)

// Comparison is the drift in the cluster's Hetzner resources, as a sync found it.
type Comparison struct {
	At       time.Time         `json:"at"`
	Findings []cluster.Finding `json:"findings,omitempty"`
}

// LastComparison returns the unrepaired drift of the last sync. It returns the zero value if a run has ended since.
func LastComparison(state *cluster.State) Comparison {
	report := state.LastSync
	if report == nil {
		return Comparison{}
	}
	endedSince := func(run cluster.Run) bool { return run.EndedAt.After(report.ComparedAt) }
	if slices.ContainsFunc(state.Runs, endedSince) {
		return Comparison{}
	}

	last := Comparison{At: report.ComparedAt}
	for _, finding := range report.Drift {
		if finding.Kind == cluster.HetznerDrift && !finding.Repaired {
			last.Findings = append(last.Findings, finding)
		}
	}
	return last
}

// IsFresh reports whether a scheduled sync may repeat the comparison's findings instead of comparing again.
func (c Comparison) IsFresh(now time.Time) bool { return now.Sub(c.At) < comparisonLifetime }

// Difference is drift in a Hetzner resource. Repair and Step are set if a sync can repair it.
type Difference struct {
	cluster.Finding
	// Repair is the word in the spec's sync.repair that allows the step.
	Repair desired.Repair  `json:"repair,omitempty"`
	Step   *changeset.Step `json:"step,omitempty"`
}

// ReapplyInput returns the input of the change set for applying the applied desired state again, to the whole cluster.
// records has the stored state of the servers, by name.
func ReapplyInput(
	state cluster.State,
	applied *desired.Cluster,
	records map[string]changeset.ServerRecord,
	project *inventory.Inventory,
) (changeset.Input, error) {
	roster, _, err := state.NextRoster(applied)
	if err != nil {
		return changeset.Input{}, err
	}

	input := changeset.Input{
		Operation:    cluster.Apply,
		WholeCluster: true,
		State:        state,
		Desired:      applied,
		Applied:      applied,
		Project:      project,
		Roster:       roster,
	}
	for i, member := range roster {
		input.Selected.Add(i)
		input.Records = append(input.Records, records[member.Name])
	}
	return input, nil
}

// CompareHetzner returns what an apply with this input would change at Hetzner. See [ReapplyInput].
func CompareHetzner(input changeset.Input) []Difference {
	result := changeset.Compute(input)

	var differences []Difference
	for _, refusal := range result.Refusals {
		differences = append(differences, newDifference("plan", "an apply would be refused: "+refusal))
	}

	// After a refusal none of the steps can be trusted. This copy of the state may have been superseded, for example.
	repairable := len(result.Refusals) == 0
	for _, change := range result.Changes {
		switch {
		case !countsAsDrift(change):
		case repairable:
			differences = append(differences, differencesWithRepairs(input, result.Work, change)...)
		default:
			differences = append(differences, changeDifference(change, change.Details...))
		}
	}
	return differences
}

// countsAsDrift is false for what is not at Hetzner, and for SSH keys, which are needed only to create a server.
func countsAsDrift(change changeset.Change) bool {
	isAtHetzner := change.Kind != changeset.KindHost && change.Kind != changeset.KindSettings
	return isAtHetzner && change.Kind != inventory.KindSSHKey
}

// differencesWithRepairs returns a change as one difference or, if a sync can repair only its labels, as two.
func differencesWithRepairs(input changeset.Input, work changeset.Work, change changeset.Change) []Difference {
	var differences []Difference
	details := change.Details

	labelStep := relabelStep(input, change)
	if labelStep != nil {
		labels := changeDifference(change, changeset.DetailSetLabels)
		labels.Repair = desired.RepairLabels
		labels.Step = labelStep
		differences = append(differences, labels)

		details = slices.DeleteFunc(details, func(detail string) bool { return detail == changeset.DetailSetLabels })
		if len(details) == 0 {
			return differences
		}
	}

	rest := changeDifference(change, details...)
	rest.Step = firewallStep(work, change)
	if rest.Step != nil {
		rest.Repair = desired.RepairFirewall
	}
	return append(differences, rest)
}

func changeDifference(change changeset.Change, details ...string) Difference {
	detail := "an apply would " + string(change.Action) + " it: " + strings.Join(details, "; ")
	return newDifference(string(change.Kind)+" "+change.Name, strings.TrimSuffix(detail, ": "))
}

func newDifference(subject, detail string) Difference {
	return Difference{Finding: cluster.Finding{
		Kind:    cluster.HetznerDrift,
		Subject: subject,
		Detail:  detail,
	}}
}

// relabelStep returns the step that restores the labels that a server's last apply gave it, or nil.
func relabelStep(input changeset.Input, change changeset.Change) *changeset.Step {
	if change.Kind != inventory.KindServer || !slices.Contains(change.Details, changeset.DetailSetLabels) {
		return nil
	}

	i := slices.IndexFunc(input.Records, func(record changeset.ServerRecord) bool {
		return record.HetznerID == change.ID
	})
	// The roster has the servers of the spec first, and then those that have left it.
	if i < 0 || i >= len(input.Desired.Servers) {
		return nil
	}

	// A sync restores labels. It does not set those that no apply has set yet.
	appliedLabels := input.Records[i].HetznerLabels
	if !maps.Equal(appliedLabels, input.Desired.Servers[i].Labels) {
		return nil
	}

	return &changeset.Step{
		Verb:     changeset.VerbRelabel,
		Resource: cluster.Resource{Kind: change.Kind, Name: change.Name, ID: change.ID},
		Labels:   appliedLabels,
	}
}

// firewallStep returns the step that creates or corrects a firewall, or nil.
// A sync never detaches a firewall from a server, and never deletes one.
func firewallStep(work changeset.Work, change changeset.Change) *changeset.Step {
	if change.Kind != inventory.KindFirewall {
		return nil
	}

	i := slices.IndexFunc(work.Setup, func(step changeset.Step) bool {
		return step.Verb == changeset.VerbEnsure && step.Kind == inventory.KindFirewall && step.Name == change.Name
	})
	if i < 0 {
		return nil
	}
	return &work.Setup[i]
}

// LimitDifferences returns as many of the differences as one sync handles, and the number of the others.
func LimitDifferences(all []Difference) ([]Difference, int) {
	listed := all[:min(len(all), maxDifferences)]
	return listed, len(all) - len(listed)
}

// ClearedHetzner returns the open findings about Hetzner resources that are not among all the differences.
func ClearedHetzner(open []cluster.Finding, all []Difference) []cluster.Finding {
	present := make([]cluster.Finding, len(all))
	for i, difference := range all {
		present[i] = difference.Finding
	}
	return Cleared(open, cluster.HetznerDrift, present)
}
