package protocol

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// ConvergeWorkflow labels nodes and waits for the gates. It answers StatusQuery with a converge.Report.
const ConvergeWorkflow = "Converge"

// ControlSignal carries a run's Control to its Converge workflow.
const ControlSignal = "control"

// PhaseConvergence is the phase of a run after its servers'.
const PhaseConvergence Phase = "convergence"

// ConvergeID is the ID of the Converge workflow of the run with this number.
func ConvergeID(cluster string, run int) string { return fmt.Sprintf("converge/%s/%d", cluster, run) }

// Activities on Kubernetes. None of them fails because the API does: its result says so.
const (
	PrepareConvergence MainActivity[KubeRef, PreparedConvergence]             = "PrepareConvergence"
	WatchGate          ChangeActivity[WatchGateRequest, converge.Observation] = "WatchGate"
	Heal               ChangeActivity[HealRequest, converge.HealResult]       = "Heal"
	CompareNodeLabels  MainActivity[NodeLabelsRequest, NodeLabelsResult]      = "CompareNodeLabels"
	// RepairNodeLabels is CompareNodeLabels for a run, or for a sync that repairs.
	RepairNodeLabels ChangeActivity[NodeLabelsRequest, NodeLabelsResult] = "CompareNodeLabels"
)

// ConvergeFlags change what a convergence may do.
type ConvergeFlags struct {
	// DryRun looks once at everything, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	NoHeal bool `json:"no_heal,omitempty"`
}

// KubeRef names the stored plan and credentials that lead to a Kubernetes API.
type KubeRef struct {
	Cluster     string        `json:"cluster"`
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials,omitempty"`
}

// PreparedConvergence is a convergence that is ready to start.
type PreparedConvergence struct {
	// StateMachine is nil if the plan names no kubeconfig.
	StateMachine *converge.StateMachine `json:"machine,omitempty"`
	// NoKubeconfig says why the one that it names is not there yet.
	NoKubeconfig string `json:"no_kubeconfig,omitempty"`
}

// ConvergeInput starts a Converge workflow, and is what it continues as new with.
type ConvergeInput struct {
	KubeRef
	StateMachine converge.StateMachine `json:"machine"`
	Control      Control               `json:"control"`
}

// WatchGateRequest is a watch, and where to keep it.
type WatchGateRequest struct {
	KubeRef
	converge.Watch
}

// HealRequest is a remedy, to be applied if a fresh look still calls for it.
type HealRequest struct {
	KubeRef
	converge.HealProposal
}

// NodeLabelsRequest asks how the nodes' labels differ from the plan's and, with Repair, for them to be set.
type NodeLabelsRequest struct {
	KubeRef
	Repair bool `json:"repair,omitempty"`
}

// NodeLabelsResult is the drift that was found.
type NodeLabelsResult struct {
	converge.LabelDrift
	// NoKubeconfig is true if there is none, or none yet. Unknown then says so.
	NoKubeconfig bool `json:"no_kubeconfig,omitempty"`
}
