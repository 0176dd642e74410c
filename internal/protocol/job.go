package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
)

// RunRef is what a server needs to know of its run.
type RunRef struct {
	Owner           ownership.Owner   `json:"owner"`
	WorkflowID      string            `json:"workflow_id"`
	Number          int               `json:"number"`
	Nonce           string            `json:"nonce"`
	Operation       cluster.Operation `json:"operation"`
	Desired         digest.Digest     `json:"plan,omitempty"`
	RequestedBy     string            `json:"requested_by"`
	Credentials     digest.Digest     `json:"credentials,omitempty"`
	HashKey         seal.Sealed       `json:"hash_key,omitempty"`
	Correction      Correction        `json:"correction,omitzero"`
	Publishes       bool              `json:"publishes,omitempty"`
	GuardsRollout   bool              `json:"guards_rollout,omitempty"`
	EmitsTaskEvents bool              `json:"announces_tasks,omitempty"`
	Drain           *desired.Drain    `json:"drain,omitempty"`
	// Mark is empty if the run leaves none.
	Mark ownership.Mark `json:"mark,omitempty"`
	Flags
}

// Assignment is a server's part in a run.
type Assignment struct {
	Run   RunRef `json:"run"`
	Index int    `json:"index"`
	// Excluded servers only say what their ledger holds, for the sake of those that depend on them.
	Excluded bool                 `json:"left_out,omitempty"`
	Host     *desired.Host        `json:"host,omitempty"`
	Keys     LoginKeys            `json:"keys,omitzero"`
	Hetzner  HetznerAccess        `json:"cloud,omitzero"`
	Changes  changeset.ServerWork `json:"orders,omitzero"`
	// Image is set for a builder. Rollout limits the changes that are no task's.
	Image   string     `json:"image,omitempty"`
	Rollout dag.Limit  `json:"rollout,omitzero"`
	Steps   []dag.Step `json:"steps,omitempty"`
	// VerifiesTasks is true if failed changes are made again, and hosts check their markers before an install.
	// The assignments in older histories lack it.
	VerifiesTasks bool `json:"verifies_tasks,omitempty"`
	// ServersHash stands for what templates see of the plan's servers.
	ServersHash digest.Digest `json:"servers_hash,omitempty"`
	// AddressBarriers lists the barriers that wait for this server's address.
	AddressBarriers []int `json:"address_feeds,omitempty"`
	// BarrierNames names those that the steps await.
	BarrierNames   map[int]string     `json:"barriers,omitempty"`
	Control        Control            `json:"control"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// ContinueWhenIdle has the workflow start a new history after the job. Histories without it replay as they were written.
	ContinueWhenIdle bool `json:"continue_when_idle,omitempty"`
}

// RunUpdate tells a server of commands and verdicts that came after its assignment.
type RunUpdate struct {
	Nonce          string             `json:"nonce"`
	Control        Control            `json:"control"`
	BarrierResults dag.BarrierResults `json:"verdicts,omitempty"`
	// Batch, if set, says that it is the server's turn in that batch of the rollout.
	Batch int `json:"batch,omitempty"`
}

// StepState is what a job does about one step.
type StepState struct {
	// Op is empty while that depends on the step's inputs.
	Op       op.Op `json:"op,omitempty"`
	Failures int   `json:"failures,omitempty"`
	// Reason says why the step failed or is blocked, where no attempt does.
	Reason string `json:"reason,omitempty"`
}

// RolloutSlot is a server's part in a rollout.
type RolloutSlot struct {
	Member    *rollout.Member `json:"member,omitempty"`
	Requested bool            `json:"wanted,omitempty"`
	Held      bool            `json:"held,omitempty"`
	// Batch is the last one that the server was in.
	Batch int `json:"batch,omitempty"`
	// These are true while the run has yet to be told.
	JoinUnreported    bool `json:"to_join,omitempty"`
	RequestUnreported bool `json:"to_ask,omitempty"`
	ReleaseUnreported bool `json:"to_give,omitempty"`
}

// Job is an assignment and how far it has got.
type Job struct {
	Assignment
	// Statuses, Efforts and Fed run parallel to Steps.
	Statuses      []dag.Status `json:"statuses,omitempty"`
	StepStates    []StepState  `json:"efforts,omitempty"`
	ReportedSteps dag.Set      `json:"fed,omitempty"`
	// AddressStatus is how the wait for an address ended, until the run has been told.
	AddressStatus dag.Status  `json:"address,omitempty"`
	Slot          RolloutSlot `json:"turn,omitzero"`
	// Prepared is true once the host has been reached, and only steps are left.
	Prepared bool `json:"prepared,omitempty"`
	Created  bool `json:"created,omitempty"`
	// Deregistered is true while the server is out of its balancers and records.
	Deregistered bool `json:"withdrawn,omitempty"`
	// NodeDrained is true while the server's node is drained, and Disturbed until the run has been told that it was.
	NodeDrained   bool `json:"vacated,omitempty"`
	NodeDisrupted bool `json:"disturbed,omitempty"`
	StopsRollout  bool `json:"stops_rollout,omitempty"`
	// MachineGone is true if the machine that was a node is known to be gone.
	MachineGone bool        `json:"dead,omitempty"`
	JoinConfig  *JoinConfig `json:"enrolment,omitempty"`
	// BootIDBefore and Boot are the boot IDs before and after a reboot.
	BootIDBefore string `json:"former_boot,omitempty"`
	BootIDAfter  string `json:"boot,omitempty"`
	// SoldOutTypes counts the purchase's types that could not be had.
	SoldOutTypes int `json:"sold_out,omitempty"`
	// BuildStarted, Sealed and ImageID say how far a build has got.
	BuildStarted bool  `json:"begun,omitempty"`
	Generalized  bool  `json:"sealed,omitempty"`
	ImageID      int64 `json:"image_id,omitempty"`
	// StopReason says why no more steps will start.
	StopReason string   `json:"stopped,omitempty"`
	Error      string   `json:"error,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	WaitingFor string   `json:"waiting_for,omitempty"`
	Done       bool     `json:"done,omitempty"`
	Reported   bool     `json:"reported,omitempty"`
}

// Totals counts what the job has done.
func (j *Job) Totals() cluster.Totals {
	var totals cluster.Totals
	if j.Excluded {
		return totals
	}
	for i, status := range j.Statuses {
		if j.Steps[i].Operation != "" {
			totals.Count(status)
		}
	}
	totals.Servers = 1
	if j.Created {
		totals.Created = 1
	}
	if j.Error != "" || totals.Failed+totals.Blocked+totals.Unknown+totals.NotRun > 0 {
		totals.FailedServers = 1
	} else if j.Run.Operation == cluster.Destroy {
		totals.Removed = 1
	}
	return totals
}
