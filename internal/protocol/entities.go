package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Activities through which workflows reach other workflows.
const (
	AdmitRun      MainActivity[AdmissionRequest, AdmissionResult] = "AdmitRun"
	ScopeRun      MainActivity[Request, Scope]                    = "ScopeRun"
	CommitDesired MainActivity[CommitRequest, None]               = "CommitPlan"
	RecordChange  MainActivity[ClusterChange, None]               = "RecordChange"
	// AssignServers returns the reports of those that it leaves to rest.
	AssignServers   MainActivity[AssignRequest, []ServerReport] = "AssignServers"
	NotifyServers   MainActivity[Broadcast, None]               = "TellServers"
	FindLostServers MainActivity[ServerRange, []ServerReport]   = "FindLostServers"
	// AwaitGateway waits a while for a bastion or a NAT server to be ready in this run.
	AwaitGateway  MainActivity[GatewayQuery, BastionPin] = "AwaitGateway"
	IsBlobInUse   MainActivity[BlobRef, bool]            = "IsBlobInUse"
	ReadWorkerKey MainActivity[None, seal.Recipient]     = "ReadWorkerKey"
)

// AdmissionRequest asks for a cluster.
type AdmissionRequest struct {
	Cluster string      `json:"cluster"`
	Run     cluster.Run `json:"run"`
	// MayCreateCluster is true if the run can do without any state.
	MayCreateCluster bool `json:"founds,omitempty"`
	// ClosedHolder is the nonce of a run that holds the cluster, and whose workflow has closed.
	ClosedHolder string `json:"dead_holder,omitempty"`
}

// AdmissionResult names the run that holds the cluster.
type AdmissionResult struct {
	Owner   ownership.Owner `json:"owner"`
	Holder  cluster.Run     `json:"holder"`
	HashKey seal.Sealed     `json:"hash_key"`
}

// CommitRequest makes a request's plan the cluster's.
type CommitRequest struct {
	Request Request `json:"request"`
	Nonce   string  `json:"nonce"`
	// TokenUnverified is true if the run has not used the request's Hetzner token, which may be wrong or missing.
	TokenUnverified bool `json:"token_untried,omitempty"`
}

// ClusterChange is a change and the cluster to make it to.
type ClusterChange struct {
	Cluster string         `json:"cluster"`
	Change  cluster.Change `json:"change"`
}

// ServerRange is a run's servers with an index from From up to To, except the finished ones.
type ServerRange struct {
	Run      RunRef  `json:"run"`
	From     int     `json:"from"`
	To       int     `json:"to"`
	Finished dag.Set `json:"finished,omitempty"`
}

// Broadcast is news for those of an audience that it concerns.
type Broadcast struct {
	ServerRange
	Control Control `json:"control"`
	// ControlChanged makes it concern everyone.
	ControlChanged bool               `json:"control_changed,omitempty"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// Granted servers have their turn, in the batch with this number.
	Granted dag.Set `json:"granted,omitempty"`
	Batch   int     `json:"batch,omitempty"`
}

// AssignRequest hands out assignments.
type AssignRequest struct {
	Broadcast
	Selected dag.Set       `json:"selected,omitempty"`
	Cloud    HetznerAccess `json:"cloud,omitzero"`
	// ChangeSet has each server's orders, and Resources the IDs of what has been made since.
	ChangeSet digest.Digest     `json:"preview,omitempty"`
	Resources cluster.Resources `json:"resources,omitempty"`
}

// BlobRef names a stored value.
type BlobRef struct {
	Cluster string        `json:"cluster"`
	Digest  digest.Digest `json:"digest"`
}

// BlobChunk is the input of a Blob workflow: one of Of parts of a gzipped value.
type BlobChunk struct {
	BlobRef
	ChunkCount int    `json:"of"`
	Data       []byte `json:"data"`
}

// GatewayQuery names a server that another one goes through.
type GatewayQuery struct {
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Nonce   string `json:"nonce"`
}
