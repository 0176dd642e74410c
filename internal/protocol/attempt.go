package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// AttemptMode says what to do about an attempt before waiting for its end.
type AttemptMode string

// The modes. All of them attach to an attempt that has started; only one starts an attempt that has not.
const (
	StartAttempt  AttemptMode = "start"
	AttachAttempt AttemptMode = "follow"
	StopAttempt   AttemptMode = "stop"
)

// TaskRef is one operation on one task on one server, in a run.
type TaskRef struct {
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Task    string `json:"task"`
	Op      op.Op  `json:"op"`
	// Origin finds the task's files and parameters.
	Origin ledger.Origin `json:"origin"`
	// Desired and Index find the server.
	Desired digest.Digest `json:"plan,omitempty"`
	Index   int           `json:"index"`
	Nonce   string        `json:"nonce"`
}

// Attempt is one execution of a script.
type Attempt struct {
	TaskRef
	Mode AttemptMode `json:"mode"`
	ID   string      `json:"id"`
	// Outputs names the blob with what the task has produced before.
	Outputs   digest.Digest `json:"outputs,omitempty"`
	PublicIP  string        `json:"public_ip,omitempty"`
	PrivateIP string        `json:"private_ip,omitempty"`
	Keep      bool          `json:"keep,omitempty"`
	Debug     bool          `json:"debug,omitempty"`
	// Mark is the run's, which the host has had since the run reached it. A host with another starts nothing.
	Mark ownership.Mark `json:"mark,omitempty"`
	// JoinConfig is set for the task that makes the server a Kubernetes node.
	JoinConfig *JoinConfig `json:"enrolment,omitempty"`
	// Batch may be started only by the first try of a call that is Fresh. Any other finds out how far that one got.
	Batch []ledger.BatchedTask `json:"followers,omitempty"`
	Fresh bool                 `json:"fresh,omitempty"`
	// SeenOnHost is true if the host is known to have started the attempt.
	SeenOnHost bool `json:"seen,omitempty"`
	// AttemptsDirPrepared is true if the host was given its folder for attempts beforehand. Without that, it has lost them all.
	AttemptsDirPrepared bool `json:"witnessed,omitempty"`
	// ChecksMarker has the host refuse an install whose task has a completion marker, unless a Repeat was asked for.
	ChecksMarker bool `json:"checks_marker,omitempty"`
	Repeat       bool `json:"repeat,omitempty"`
	// Installed is true if the ledger has the task as completed.
	Installed bool `json:"installed,omitempty"`
	// Facts are those that the task reads. The host keeps them for a recovery.
	Facts facts.Snapshot `json:"facts,omitempty"`
	// RunWorkflowID is the ID of the workflow that may pause them.
	RunWorkflowID string `json:"run,omitempty"`
	Target        Target `json:"target"`
}

// InputQuery asks what a task's secrets, uploads and received outputs come to.
type InputQuery struct {
	TaskRef
	HashKey seal.Sealed `json:"hash_key"`
	// Installed is the ledger's hash, if the answer will be compared with it. One that a recovery has taken from a
	// host comes back as it is, unless the inputs differ.
	Installed digest.Digest `json:"installed,omitempty"`
}

// Inputs is a keyed hash, from which no secret can be guessed.
type Inputs struct {
	Hash digest.Digest `json:"hash"`
	// SecretRefs stand for the secrets among the inputs.
	SecretRefs []ledger.SecretRef `json:"receipts,omitempty"`
}

// Outputs is the blob with what a task has produced, by name.
type Outputs struct {
	Values  map[string][]byte      `json:"values,omitempty"`
	Secrets map[string]seal.Sealed `json:"secrets,omitempty"`
	Fetched map[string]seal.Sealed `json:"fetched,omitempty"`
}
