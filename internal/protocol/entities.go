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
	AdmitRun     MainActivity[Admission, Admitted] = "AdmitRun"
	ScopeRun     MainActivity[Request, Scope]      = "ScopeRun"
	CommitPlan   MainActivity[Commit, None]        = "CommitPlan"
	RecordChange MainActivity[ClusterChange, None] = "RecordChange"
	// AssignServers returns the reports of those that it leaves to rest.
	AssignServers   MainActivity[Dispatch, []Report] = "AssignServers"
	TellServers     MainActivity[Broadcast, None]    = "TellServers"
	FindLostServers MainActivity[Audience, []Report] = "FindLostServers"
	// AwaitGateway waits a while for a bastion or a NAT server to be ready in this run.
	AwaitGateway  MainActivity[GatewayQuery, BastionPin] = "AwaitGateway"
	IsBlobInUse   MainActivity[BlobRef, bool]            = "IsBlobInUse"
	ReadWorkerKey MainActivity[None, seal.Recipient]     = "ReadWorkerKey"
)

// Admission asks for a cluster.
type Admission struct {
	Cluster string      `json:"cluster"`
	Run     cluster.Run `json:"run"`
	// Founds is true if the run can do without any state.
	Founds bool `json:"founds,omitempty"`
	// DeadHolder is the nonce of a run that holds the cluster, and whose workflow has closed.
	DeadHolder string `json:"dead_holder,omitempty"`
}

// Admitted names the run that holds the cluster.
type Admitted struct {
	Owner   ownership.Owner `json:"owner"`
	Holder  cluster.Run     `json:"holder"`
	HashKey seal.Sealed     `json:"hash_key"`
}

// Commit makes a request's plan the cluster's.
type Commit struct {
	Request Request `json:"request"`
	Nonce   string  `json:"nonce"`
	// TokenUntried is true if the run has not used the request's Hetzner token, which may be wrong or missing.
	TokenUntried bool `json:"token_untried,omitempty"`
}

// ClusterChange is a change and the cluster to make it to.
type ClusterChange struct {
	Cluster string         `json:"cluster"`
	Change  cluster.Change `json:"change"`
}

// Audience is a run's servers with an index from From up to To, except the finished ones.
type Audience struct {
	Run      RunRef  `json:"run"`
	From     int     `json:"from"`
	To       int     `json:"to"`
	Finished dag.Set `json:"finished,omitempty"`
}

// Broadcast is news for those of an audience that it concerns.
type Broadcast struct {
	Audience
	Control Control `json:"control"`
	// ControlChanged makes it concern everyone.
	ControlChanged bool         `json:"control_changed,omitempty"`
	Verdicts       dag.Verdicts `json:"verdicts,omitempty"`
	// Granted servers have their turn, in the batch with this number.
	Granted dag.Set `json:"granted,omitempty"`
	Batch   int     `json:"batch,omitempty"`
}

// Dispatch hands out assignments.
type Dispatch struct {
	Broadcast
	Selected dag.Set `json:"selected,omitempty"`
	Cloud    Cloud   `json:"cloud,omitzero"`
	// Preview has each server's orders, and Resources the IDs of what has been made since.
	Preview   digest.Digest     `json:"preview,omitempty"`
	Resources cluster.Resources `json:"resources,omitempty"`
}

// BlobRef names a stored value.
type BlobRef struct {
	Cluster string        `json:"cluster"`
	Digest  digest.Digest `json:"digest"`
}

// Chunk is the input of a Blob workflow: one of Of parts of a gzipped value.
type Chunk struct {
	BlobRef
	Of   int    `json:"of"`
	Data []byte `json:"data"`
}

// GatewayQuery names a server that another one goes through.
type GatewayQuery struct {
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Nonce   string `json:"nonce"`
}
