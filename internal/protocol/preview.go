package protocol

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Activities that only read the cluster and its project.
const (
	ComputeChangeSet MainActivity[ChangeSetRequest, PlanSummary] = "PreviewRun"
	// ListLeftovers takes the preview of a destroy that has been carried out.
	ListLeftovers MainActivity[StepRef, changeset.Leftovers] = "ListRemains"
)

// ChangeSetRequest asks what a request would do.
type ChangeSetRequest struct {
	Request
	Selected dag.Set       `json:"selected,omitempty"`
	Hetzner  HetznerAccess `json:"cloud,omitzero"`
	// LoginKeys has the public halves of the login keys, by the plan's names for them.
	LoginKeys map[string]hostkey.Key `json:"keys,omitempty"`
	// CompareInputs asks for the tasks' secrets and received outputs to be compared too, which a run does as it goes.
	CompareInputs bool `json:"inputs,omitempty"`
	// RetryTimeout is how long, in all, to keep reading balancers and zones that do not answer, before they become warnings.
	// With any, a used-up rate limit is an error, for the workflow to wait out.
	RetryTimeout time.Duration `json:"patience,omitempty"`
}

// PlanSummary is what a workflow needs to know of a stored preview.
type PlanSummary struct {
	ChangeSet digest.Digest `json:"preview,omitempty"`
	// TokenHash is a hash of the token, which is known by now to be the cluster's project's.
	TokenHash digest.Digest `json:"token,omitempty"`
	Refusal   string        `json:"refusal,omitempty"`
	// Unapproved says what would be destroyed beyond the request's approval; Stale, how a saved plan is out of date.
	Unapproved string `json:"unapproved,omitempty"`
	Stale      string `json:"stale,omitempty"`
	// SetupSteps and Removals count the steps.
	SetupSteps       int               `json:"setup,omitempty"`
	RemovalSteps     int               `json:"removals,omitempty"`
	RemoveServers    dag.Set           `json:"remove,omitempty"`
	UpToDate         dag.Set           `json:"resting,omitempty"`
	Resources        cluster.Resources `json:"resources,omitempty"`
	Recovery         *cluster.Recovery `json:"recovery,omitempty"`
	Unknown          []string          `json:"unknown,omitempty"`
	Blocked          string            `json:"blocked,omitempty"`
	DeploysManifests bool              `json:"delivers,omitempty"`
	ChangeSummary    string            `json:"changes,omitempty"`
	// NoChanges is true if the run has nothing to change. MarksCloud is true if its mark also goes into the Hetzner project.
	NoChanges    bool `json:"idle,omitempty"`
	MarksHetzner bool `json:"marks_cloud,omitempty"`
}

// NewPlanSummary compares a preview with the one that was approved, which is empty if none was.
func NewPlanSummary(result *changeset.Result, approved *changeset.ChangeSet, exact bool) PlanSummary {
	const longest = 2000
	work := result.Work
	outline := PlanSummary{
		Unapproved: text.List(result.Unapproved(approved)), SetupSteps: len(work.Setup), RemovalSteps: len(work.Removals), RemoveServers: work.RemoveServers, UpToDate: work.UpToDate,
		Resources: work.Resources, Unknown: result.Unknown, Blocked: text.Line(strings.Join(result.Blockers, ". "), longest),
	}
	outline.DeploysManifests = work.Manifests != nil
	outline.ChangeSummary = text.Line(strings.Join(slices.Concat(result.DescribeChanges(changeset.Change.IsDestructive), result.DescribeChanges(func(c changeset.Change) bool { return !c.IsDestructive() })), "; "), 600)
	if err := result.Err(); err != nil {
		outline.Refusal = text.Line(strings.ReplaceAll(err.Error(), "\n", ". "), longest)
	}
	changedKeys := result.ChangedHostKeys(approved)
	if len(changedKeys) > 0 && outline.Refusal == "" {
		outline.Refusal = "nothing was done: " + text.List(changedKeys) + " showed another host key when the plan was made; " +
			"find out why, and run the command again"
	}
	if exact {
		outline.Stale = text.Line(result.StaleReason(approved), longest)
	}
	if work.RecoveredOwner.UID != "" {
		outline.Recovery = &cluster.Recovery{Owner: work.RecoveredOwner, Unknown: result.Unknown}
	}
	return outline
}

// ChangeSetRecord returns what a preview needs of a server's state.
func (s *ServerState) ChangeSetRecord() changeset.ServerRecord {
	if s.Removed {
		return changeset.ServerRecord{}
	}
	return changeset.ServerRecord{
		Host: s.Host, ProviderID: s.ProviderID, HetznerName: s.CloudName, Address: s.SSHAddress(), Dir: s.Dir, HetznerLabels: s.CloudLabels,
		Volumes: s.Volumes, AwaitsPowerOn: s.ShouldPowerOn(), Unfinished: s.SetupIncomplete, Unrecovered: s.NeedsRecovery, NodeVersion: s.NodeVersion, Drained: s.DrainedBySpec, PublicIP: s.PublicIP, PrivateIP: s.PrivateIP, Ledger: s.Ledger,
		Unmarked: s.UnmarkedTasks,
	}
}

// Err says why the work must not be done.
func (o PlanSummary) Err() error {
	switch {
	case o.Refusal != "":
		return failure.Permanent.Errorf("%s", o.Refusal)
	case o.Stale != "":
		return failure.Permanent.Errorf("the saved plan is stale, and nothing was done: %s; make a new one with slipway plan --out", o.Stale)
	case o.Unapproved != "":
		return failure.Permanent.Errorf("nothing was done: it would now also %s, which was not approved; run the command again to see the new plan", o.Unapproved)
	}
	return nil
}
