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
	PreviewRun MainActivity[PreviewQuery, Outline] = "PreviewRun"
	// ListRemains takes the preview of a destroy that has been carried out.
	ListRemains MainActivity[StepRef, changeset.Remains] = "ListRemains"
)

// PreviewQuery asks what a request would do.
type PreviewQuery struct {
	Request
	Selected dag.Set `json:"selected,omitempty"`
	Cloud    Cloud   `json:"cloud,omitzero"`
	// Keys has the public halves of the login keys, by the plan's names for them.
	Keys map[string]hostkey.Key `json:"keys,omitempty"`
	// Inputs asks for the tasks' secrets and received outputs to be compared too, which a run does as it goes.
	Inputs bool `json:"inputs,omitempty"`
	// Patience is how long, in all, to keep reading balancers and zones that do not answer, before they become warnings.
	// With any, a used-up rate limit is an error, for the workflow to wait out.
	Patience time.Duration `json:"patience,omitempty"`
}

// Outline is what a workflow needs to know of a stored preview.
type Outline struct {
	Preview digest.Digest `json:"preview,omitempty"`
	// Token is a hash of the token, which is known by now to be the cluster's project's.
	Token   digest.Digest `json:"token,omitempty"`
	Refusal string        `json:"refusal,omitempty"`
	// Unapproved says what would be destroyed beyond the request's approval; Stale, how a saved plan is out of date.
	Unapproved string `json:"unapproved,omitempty"`
	Stale      string `json:"stale,omitempty"`
	// Setup and Removals count the steps.
	Setup     int               `json:"setup,omitempty"`
	Removals  int               `json:"removals,omitempty"`
	Remove    dag.Set           `json:"remove,omitempty"`
	Resting   dag.Set           `json:"resting,omitempty"`
	Resources cluster.Resources `json:"resources,omitempty"`
	Recovery  *cluster.Recovery `json:"recovery,omitempty"`
	Unknown   []string          `json:"unknown,omitempty"`
	Blocked   string            `json:"blocked,omitempty"`
	Delivers  bool              `json:"delivers,omitempty"`
	Changes   string            `json:"changes,omitempty"`
	// Idle is true if the run has nothing to change. MarksCloud is true if its mark also goes into the Hetzner project.
	Idle       bool `json:"idle,omitempty"`
	MarksCloud bool `json:"marks_cloud,omitempty"`
}

// NewOutline compares a preview with the one that was approved, which is empty if none was.
func NewOutline(result *changeset.Result, approved *changeset.Preview, exact bool) Outline {
	const longest = 2000
	work := result.Work
	outline := Outline{
		Unapproved: text.List(result.Beyond(approved)), Setup: len(work.Setup), Removals: len(work.Removals), Remove: work.Remove, Resting: work.Resting,
		Resources: work.Resources, Unknown: result.Unknown, Blocked: text.Line(strings.Join(result.Blockers, ". "), longest),
	}
	outline.Delivers = work.Delivery != nil
	outline.Changes = text.Line(strings.Join(slices.Concat(result.Titles(changeset.Change.Destroys), result.Titles(func(c changeset.Change) bool { return !c.Destroys() })), "; "), 600)
	if err := result.Err(); err != nil {
		outline.Refusal = text.Line(strings.ReplaceAll(err.Error(), "\n", ". "), longest)
	}
	changedKeys := result.ChangedKeys(approved)
	if len(changedKeys) > 0 && outline.Refusal == "" {
		outline.Refusal = "nothing was done: " + text.List(changedKeys) + " showed another host key when the plan was made; " +
			"find out why, and run the command again"
	}
	if exact {
		outline.Stale = text.Line(result.Stale(approved), longest)
	}
	if work.Owner.UID != "" {
		outline.Recovery = &cluster.Recovery{Owner: work.Owner, Unknown: result.Unknown}
	}
	return outline
}

// Known returns what a preview needs of a server's state.
func (s *ServerState) Known() changeset.Known {
	if s.Removed {
		return changeset.Known{}
	}
	return changeset.Known{
		Host: s.Host, ProviderID: s.ProviderID, CloudName: s.CloudName, Address: s.Address(), Dir: s.Dir, CloudLabels: s.CloudLabels,
		Volumes: s.Volumes, LeftOff: s.LeftOff(), Unfinished: s.Unfinished, Unrecovered: s.Unrecovered, NodeVersion: s.NodeVersion, Drained: s.Drained, PublicIP: s.PublicIP, PrivateIP: s.PrivateIP, Ledger: s.Ledger,
		Unmarked: s.Unmarked,
	}
}

// Err says why the work must not be done.
func (o Outline) Err() error {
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
