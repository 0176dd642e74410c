package protocol

import (
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/seal"
)

// Request is what someone asks of a cluster.
type Request struct {
	Cluster   string            `json:"cluster"`
	Operation cluster.Operation `json:"operation"`
	// Plan and Credentials name blobs. They are apart because sealing the same secret twice
	// gives different bytes, and the same spec must give the same plan.
	Plan        digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	cluster.Filter
	// Force takes over hosts that hold another state's record of this cluster.
	Force       bool             `json:"force,omitempty"`
	Approval    cluster.Approval `json:"approval,omitzero"`
	RequestedBy string           `json:"requested_by"`
}

// Credentials are the secrets that a plan needs.
type Credentials struct {
	Cloud Cloud `json:"cloud,omitzero"`
	// Keys are SSH login keys by fingerprint.
	Keys map[string]LoginKey `json:"keys,omitempty"`
}

// Cloud is access to one Hetzner project.
type Cloud struct {
	Endpoint string      `json:"endpoint,omitempty"`
	Token    seal.Sealed `json:"token,omitempty"`
}

// LoginKey is an SSH key. With no private half it is in the worker's agent; with neither, any key there will do.
type LoginKey struct {
	Public  hostkey.Key `json:"public,omitempty"`
	Private seal.Sealed `json:"private,omitempty"`
}

// RunInput starts a Run workflow. Only the workflow itself sets Progress, when it continues as new.
type RunInput struct {
	Request
	Progress *RunProgress `json:"progress,omitempty"`
}

// Phase is the part of its work that a run is in.
type Phase string

// The phases of a run, in order.
const (
	Admitting Phase = "admission"
	Checking  Phase = "preflight"
	Working   Phase = "servers"
	Ending    Phase = "clean-up"
	Ended     Phase = "ended"
)

// RunProgress is everything that a run knows.
type RunProgress struct {
	RunResult
	Phase      Phase           `json:"phase"`
	WaitingFor string          `json:"waiting_for,omitempty"`
	Owner      ownership.Owner `json:"owner"`
	Control    Control         `json:"control"`
	// ControlSent is the Seq of the last Control that the servers have been sent.
	ControlSent int `json:"control_sent"`
	Scope
	// KeyIDs are the login keys at Hetzner.
	KeyIDs []CloudKey `json:"key_ids,omitempty"`
	// Servers are known by index, in the plan for an apply and in the roster for a destroy.
	Assigned int          `json:"assigned"`
	Finished dag.Set      `json:"finished,omitempty"`
	Removed  dag.Set      `json:"removed,omitempty"`
	Verdicts dag.Verdicts `json:"verdicts,omitempty"`
	Unsent   dag.Verdicts `json:"unsent,omitempty"`
}

// Scope is what a request comes to, given the cluster's state.
type Scope struct {
	ServerCount int             `json:"server_count"`
	Selected    dag.Set         `json:"selected,omitempty"`
	Tallies     []dag.Tally     `json:"tallies,omitempty"`
	Project     cluster.Project `json:"project,omitzero"`
	// Cloud is set if the run needs Hetzner.
	Cloud Cloud `json:"cloud,omitzero"`
}

// RunResult is what a Run workflow returns, or carries in the details of its failure.
type RunResult struct {
	cluster.Run
	// Failures has the first few; each server's own status has the rest.
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is a server that did not get where it should.
type Failure struct {
	Server string `json:"server"`
	Reason string `json:"reason"`
}

// Command is the optional payload of the pause, resume and cancel signals.
type Command struct {
	RequestedBy string `json:"requested_by"`
}

// Control is the sum of the commands that a run has had.
type Control struct {
	Seq       int    `json:"seq"`
	Paused    bool   `json:"paused,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
	Resumes   int    `json:"resumes,omitempty"`
	By        string `json:"by,omitempty"`
}

// Report is a server's message to its run.
type Report struct {
	Nonce  string `json:"nonce"`
	Server int    `json:"server"`
	Name   string `json:"name"`
	Feeds  []Feed `json:"feeds,omitempty"`
	// Totals is set in the last report; Failure too, if the server did not get where it should.
	Totals  *cluster.Totals `json:"totals,omitempty"`
	Failure string          `json:"failure,omitempty"`
}

// Feed is how a step ended that a barrier counts.
type Feed struct {
	Barrier int        `json:"barrier"`
	Status  dag.Status `json:"status"`
}
