package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// AttemptMode says what RunScript does about an attempt before it waits for the attempt to end.
type AttemptMode string

// Every mode attaches to an attempt that has started. Only StartAttempt starts one that has not.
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
	// Origin names the desired state that has the task's files and parameters.
	Origin ledger.Origin `json:"origin"`
	// Desired names the desired state that has the server, at Index.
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
	// RequiredIP is the private address without which the host starts nothing. The activity then fails as NotReady.
	RequiredIP string `json:"required_ip,omitempty"`
	// StateMark is the run's state mark, which was written to the host when the run connected.
	// A host that has another mark starts nothing.
	StateMark ownership.Mark `json:"mark,omitempty"`
	// JoinConfig is set for the task that makes the server a Kubernetes node.
	JoinConfig *JoinConfig `json:"enrolment,omitempty"`
	// Batch lists short installs that the same activity runs after this one. Only the first try of an activity that is
	// Fresh may start them. Any other try only finds out how far the first one got.
	Batch []ledger.BatchedTask `json:"followers,omitempty"`
	Fresh bool                 `json:"fresh,omitempty"`
	// SeenOnHost is true if the host is known to have started the attempt.
	SeenOnHost bool `json:"seen,omitempty"`
	// AttemptsDirPrepared is true if the host's folder for attempts was created beforehand.
	// If that folder is then missing, the host has lost all its attempts.
	AttemptsDirPrepared bool `json:"witnessed,omitempty"`
	// ChecksMarker makes the host refuse to install a task that has a completion marker, unless Repeat is true.
	ChecksMarker bool `json:"checks_marker,omitempty"`
	Repeat       bool `json:"repeat,omitempty"`
	// Installed is true if the ledger has the task as completed.
	Installed bool `json:"installed,omitempty"`
	// Facts holds the facts that the task's templates read. The host keeps them for a recovery.
	Facts facts.Snapshot `json:"facts,omitempty"`
	// RunWorkflowID identifies the run, whose pause keeps the rest of Batch from starting.
	RunWorkflowID string           `json:"run,omitempty"`
	Target        sshtarget.Target `json:"target"`
}

// InputQuery asks for the hash of a task's inputs: its secrets, its uploads, and the outputs that it receives.
type InputQuery struct {
	TaskRef
	HashKey seal.Sealed `json:"hash_key"`
	// Installed is the hash in the ledger, if the result will be compared with it. A hash that a recovery has read from
	// a host is returned unchanged, unless the inputs differ.
	Installed digest.Digest `json:"installed,omitempty"`
}

// Inputs is the result of ResolveInputs. The hash is keyed, so that no secret can be guessed from it.
type Inputs struct {
	Hash digest.Digest `json:"hash"`
	// SecretRefs refer to the secrets among the inputs.
	SecretRefs []ledger.SecretRef `json:"receipts,omitempty"`
}

// Outputs is the blob with what a task has produced, by name.
type Outputs struct {
	Values  map[string][]byte      `json:"values,omitempty"`
	Secrets map[string]seal.Sealed `json:"secrets,omitempty"`
	Fetched map[string]seal.Sealed `json:"fetched,omitempty"`
}
