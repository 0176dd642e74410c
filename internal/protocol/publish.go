package protocol

import (
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

const (
	// PublisherWorkflow is the only writer of a cluster's balancers and records. It answers StatusQuery with a publish.State.
	PublisherWorkflow = "Publisher"
	// PublishWorkflow takes a PublishRequest, and returns a publish.Report.
	PublishWorkflow = "Publish"
	// HeartbeatSignal carries a publish.Heartbeat to the publisher.
	HeartbeatSignal = "heartbeat"
	// ErrandUpdate carries an Errand to the publisher.
	ErrandUpdate = "errand"
)

// PublisherID is the ID of a cluster's publisher.
func PublisherID(cluster string) string { return "publisher/" + cluster }

// Activities for publication. Only Balance and Point write.
const (
	AskPublisher   ChangeActivity[Errand, ErrandDone]                     = "AskPublisher"
	TryPublication MainActivity[PublishRequest, publish.Report]           = "TryPublication"
	ReadServices   MainActivity[BlobRef, desired.Services]                = "ReadServices"
	SurveyServices ChangeActivity[publish.Scope, publish.Survey]          = "SurveyServices"
	CheckRecovery  ChangeActivity[RecoveryCheck, publish.Wait]            = "CheckRecovery"
	CheckHandover  ChangeActivity[RunRef, publish.Wait]                   = "CheckHandover"
	Balance        ChangeActivity[publish.BalancerOrder, publish.Outcome] = "Balance"
	Point          ChangeActivity[publish.RecordOrder, publish.Outcome]   = "Point"
)

// PublishRequest asks for one pass over what was last applied.
type PublishRequest struct {
	Cluster string `json:"cluster"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// SkipSSH leaves nginx as it is, and makes no probe through a server.
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Forget, in place of a pass, takes resources that cannot be removed off the books.
	Forget []string `json:"forget,omitempty"`
}

// Chore is what an errand asks for.
type Chore string

// The chores. All but prepare, forget and suspend end with a pass.
const (
	// PrepareChore orders the balancers that Source adds.
	PrepareChore Chore = "prepare"
	SwitchChore  Chore = "switch"
	// SalvageChore switches only if nothing is published yet. What works stays while its successor has failed.
	SalvageChore Chore = "salvage"
	RefreshChore Chore = "refresh"
	DrainChore   Chore = "drain"
	ReturnChore  Chore = "return"
	// EnlistChore puts the mark's server, if any, behind the balancer of the named service of Source.
	EnlistChore Chore = "enlist"
	// ReleaseChore lifts the marks that a run has left.
	ReleaseChore   Chore = "release"
	UnpublishChore Chore = "unpublish"
	ForgetChore    Chore = "forget"
	// SuspendChore stops all passes until the next switch.
	SuspendChore Chore = "suspend"
)

// Errand is a request to a publisher. Those that come from no run have only the cluster's name in Owner.
type Errand struct {
	Chore   Chore           `json:"chore"`
	Owner   ownership.Owner `json:"owner"`
	Source  publish.Source  `json:"source,omitzero"`
	Mark    publish.Mark    `json:"mark,omitzero"`
	SkipSSH bool            `json:"skip_ssh,omitempty"`
	Names   []string        `json:"names,omitempty"`
	// Approved names the preview that a run's operator agreed to. The publisher gets its deletions as Approval.
	Approved digest.Digest     `json:"approved,omitempty"`
	Approval *publish.Approval `json:"approval,omitempty"`
	// Run is the workflow ID of the run whose cancel stops the errand.
	Run string `json:"run,omitempty"`
	// Cancelled, in a release, takes back the consent to the deletions that are left.
	Cancelled bool `json:"cancelled,omitempty"`
}

// ErrandDone is the publisher's answer.
type ErrandDone struct {
	Report publish.Report `json:"report,omitzero"`
	// Outage is true if something stayed unreachable, so that another pass may do better.
	Outage bool `json:"outage,omitempty"`
	// Endpoint answers an enlisting.
	Endpoint string `json:"endpoint,omitempty"`
	// Withdrawal answers a drain, and Wait a return.
	Withdrawal publish.Withdrawal `json:"withdrawal,omitzero"`
	Wait       publish.Wait       `json:"wait,omitzero"`
}

// RecoveryCheck asks whether a drained server is healthy again, as the run's plan defines that.
type RecoveryCheck struct {
	Cluster string        `json:"cluster"`
	Plan    digest.Digest `json:"plan"`
	Mark    publish.Mark  `json:"mark"`
	// Since is when its changes ended.
	Since time.Time `json:"since"`
	// All also asks about the instances that did not serve before.
	All bool `json:"all,omitempty"`
}
