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
	// PublisherRequestUpdate carries an Errand to the publisher.
	PublisherRequestUpdate = "errand"
)

// PublisherID is the ID of a cluster's publisher.
func PublisherID(cluster string) string { return "publisher/" + cluster }

// Activities for publication. Only Balance and Point write.
const (
	CallPublisher     ChangeActivity[PublisherRequest, PublisherResponse]      = "AskPublisher"
	DryRunPublication MainActivity[PublishRequest, publish.Report]             = "TryPublication"
	ReadServices      MainActivity[BlobRef, desired.Services]                  = "ReadServices"
	ObserveServices   ChangeActivity[publish.Scope, publish.Observation]       = "SurveyServices"
	CheckServerHealth ChangeActivity[ServerHealthCheck, publish.Wait]          = "CheckRecovery"
	CheckCutover      ChangeActivity[RunRef, publish.Wait]                     = "CheckHandover"
	ReconcileBalancer ChangeActivity[publish.BalancerRequest, publish.Outcome] = "Balance"
	ReconcileRecord   ChangeActivity[publish.RecordRequest, publish.Outcome]   = "Point"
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

// PublisherOp is what an errand asks for.
type PublisherOp string

// The chores. All but prepare, forget and suspend end with a pass.
const (
	// PublisherPrepare orders the balancers that Source adds.
	PublisherPrepare PublisherOp = "prepare"
	PublisherSwitch  PublisherOp = "switch"
	// PublisherSwitchIfUnpublished switches only if nothing is published yet. What works stays while its successor has failed.
	PublisherSwitchIfUnpublished PublisherOp = "salvage"
	PublisherRefresh             PublisherOp = "refresh"
	PublisherDeregister          PublisherOp = "drain"
	PublisherRegister            PublisherOp = "return"
	// PublisherPreregister puts the mark's server, if any, behind the balancer of the named service of Source.
	PublisherPreregister PublisherOp = "enlist"
	// PublisherReleaseMarks lifts the marks that a run has left.
	PublisherReleaseMarks PublisherOp = "release"
	PublisherUnpublish    PublisherOp = "unpublish"
	PublisherForget       PublisherOp = "forget"
	// PublisherSuspend stops all passes until the next switch.
	PublisherSuspend PublisherOp = "suspend"
)

// PublisherRequest is a request to a publisher. Those that come from no run have only the cluster's name in Owner.
type PublisherRequest struct {
	Op      PublisherOp       `json:"chore"`
	Owner   ownership.Owner   `json:"owner"`
	Source  publish.Source    `json:"source,omitzero"`
	Mark    publish.DrainMark `json:"mark,omitzero"`
	SkipSSH bool              `json:"skip_ssh,omitempty"`
	Names   []string          `json:"names,omitempty"`
	// ApprovedChangeSet names the preview that a run's operator agreed to. The publisher gets its deletions as Approval.
	ApprovedChangeSet digest.Digest     `json:"approved,omitempty"`
	Approval          *publish.Approval `json:"approval,omitempty"`
	// RunWorkflowID is the workflow ID of the run whose cancel stops the errand.
	RunWorkflowID string `json:"run,omitempty"`
	// Cancelled, in a release, takes back the consent to the deletions that are left.
	Cancelled bool `json:"cancelled,omitempty"`
}

// PublisherResponse is the publisher's answer.
type PublisherResponse struct {
	Report publish.Report `json:"report,omitzero"`
	// Outage is true if something stayed unreachable, so that another pass may do better.
	Outage bool `json:"outage,omitempty"`
	// Endpoint answers an enlisting.
	Endpoint string `json:"endpoint,omitempty"`
	// Deregistration answers a drain, and Wait a return.
	Deregistration publish.Deregistration `json:"withdrawal,omitzero"`
	Wait           publish.Wait           `json:"wait,omitzero"`
}

// ServerHealthCheck asks whether a drained server is healthy again, as the run's plan defines that.
type ServerHealthCheck struct {
	Cluster string            `json:"cluster"`
	Desired digest.Digest     `json:"plan"`
	Mark    publish.DrainMark `json:"mark"`
	// Since is when its changes ended.
	Since time.Time `json:"since"`
	// AllInstances also asks about the instances that did not serve before.
	AllInstances bool `json:"all,omitempty"`
}
