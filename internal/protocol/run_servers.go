package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Activities through which a run reaches its Server workflows. One activity signals many servers, which keeps the run's
// history short. Servers answer with ReportSignal.
const (
	// AssignServers sends each server its Assignment, and starts its workflow if necessary.
	// Servers that are up to date get none, and the activity returns the reports for them.
	AssignServers MainActivity[AssignRequest, []ServerReport] = "AssignServers"
	// NotifyServers sends a RunUpdate to each server that the broadcast concerns.
	// After a pause or a cancel, it returns only once the servers have handled it.
	NotifyServers MainActivity[Broadcast, None] = "TellServers"
	// FindLostServers returns reports of failure for the servers whose workflows have been terminated.
	FindLostServers MainActivity[ServerRange, []ServerReport] = "FindLostServers"
	// AwaitGateway lets a server wait, for up to a minute, until its bastion or NAT server is ready in this run.
	AwaitGateway MainActivity[GatewayQuery, BastionPin] = "AwaitGateway"
)

// ServerRange is the servers of a run whose index is at least From and below To, except the finished ones.
type ServerRange struct {
	Run      RunRef  `json:"run"`
	From     int     `json:"from"`
	To       int     `json:"to"`
	Finished dag.Set `json:"finished,omitempty"`
}

// Broadcast is what a run has to send to a range of its servers. Each server gets only the part that concerns it.
type Broadcast struct {
	ServerRange
	Control Control `json:"control"`
	// ControlChanged makes the broadcast concern every server in the range.
	ControlChanged bool `json:"control_changed,omitempty"`
	// BarrierResults concern the servers with a step that awaits one of these barriers.
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// Granted holds the servers that get a rollout slot, in the batch with the number Batch.
	Granted dag.Set `json:"granted,omitempty"`
	Batch   int     `json:"batch,omitempty"`
}

// AssignRequest is the input of AssignServers.
type AssignRequest struct {
	Broadcast
	Selected dag.Set              `json:"selected,omitempty"`
	Hetzner  hetzneraccess.Access `json:"cloud,omitzero"`
	// ChangeSet names the blob that has each server's changes.
	ChangeSet digest.Digest `json:"preview,omitempty"`
	// Resources has the IDs of the shared resources, some of which were created after the change set.
	Resources cluster.Resources `json:"resources,omitempty"`
}

// GatewayQuery names a server that another server's connections go through.
type GatewayQuery struct {
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	// Nonce identifies the run.
	Nonce string `json:"nonce"`
}

// ServerReport is a server's message to its run. Receiving one twice changes nothing.
type ServerReport struct {
	// Nonce identifies the run.
	Nonce string `json:"nonce"`
	// Server is the server's index in the run.
	Server         int             `json:"server"`
	Name           string          `json:"name"`
	BarrierReports []BarrierReport `json:"feeds,omitempty"`
	// RolloutMember is set by a server that is in service and has changes to make.
	RolloutMember *rollout.Member `json:"rolls,omitempty"`
	// ReleasesSlot gives a rollout slot back, and FailedInSlot is true if the server failed while it held the slot.
	ReleasesSlot bool `json:"gives_turn,omitempty"`
	FailedInSlot bool `json:"failed_in_turn,omitempty"`
	// WantsSlot requests a slot. If the report also releases one, the release comes first.
	WantsSlot bool `json:"wants_turn,omitempty"`
	// NodeDisrupted is true if the server has taken its Kubernetes node down, so the gates must pass before the
	// next batch.
	NodeDisrupted bool `json:"disturbed,omitempty"`
	// StopsRollout says why no other server may change, whatever max_failures allows.
	StopsRollout string `json:"stops_rollout,omitempty"`
	// Totals is set in the server's last report of the run, and only there.
	Totals *cluster.Totals `json:"totals,omitempty"`
	// Failure is set in the last report of a server that has failed.
	Failure string `json:"failure,omitempty"`
}

// BarrierReport says how a step ended that a barrier counts.
type BarrierReport struct {
	Barrier int        `json:"barrier"`
	Status  dag.Status `json:"status"`
}
