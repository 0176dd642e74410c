package protocol

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// FleetWorkflow holds a cluster's enrollment.Registry, with which it answers StatusQuery.
const FleetWorkflow = "Fleet"

// The messages of the Fleet workflow.
const (
	// ClaimUpdate takes an enrollment.Proposal, and returns an enrollment.Decision.
	ClaimUpdate = "claim"
	// AmendUpdate takes an enrollment.Amendment.
	AmendUpdate = "amend"
	// TokensQuery returns only the registry's tokens, which is all that authenticating a machine needs.
	TokensQuery = "tokens"
)

// FleetID returns the ID of a cluster's Fleet workflow.
func FleetID(cluster string) string { return "fleet/" + cluster }

// RunEnrolled takes the cluster's name. It starts a run for the servers in the registry's Running, and waits for it.
// It fails as NotReady while another run holds the cluster.
const RunEnrolled ScheduleActivity[string, None] = "RunEnrolled"

// RunEnrolledOnChangesQueue serves a RunEnrolled that an earlier release has scheduled on ChangesQueue.
const RunEnrolledOnChangesQueue ChangeActivity[string, None] = "RunEnrolled"

// EnrollmentRequester is the requester of the runs that RunEnrolled starts.
const EnrollmentRequester = "enrollment"

// NodeState returns where the server is in its life cycle, as the fleet's listings and exports show it.
func (s *ServerState) NodeState() desired.NodeState {
	job := s.Job
	jobApplies := job != nil && !job.Excluded && job.Run.Operation.WorksFromDesired()

	// The check of the install task fails until someone approves the installation, which is no failure of the server.
	install := s.Entry(desired.InstallTask)
	awaitsInstallApproval := install.State == ledger.Failed && install.Profile != desired.EraseProfile

	switch {
	case s.Host.IsDraining():
		return desired.NodeDraining
	case jobApplies && !job.Done && !s.InService:
		return desired.NodeProvisioning
	case awaitsInstallApproval:
		return desired.NodePending
	case jobApplies && job.Error != "", slices.ContainsFunc(s.Entries, taskFailsNode):
		return desired.NodeFailed
	case s.HostKey == "", slices.ContainsFunc(s.Entries, taskAwaitsInstall):
		return desired.NodePending
	default:
		return desired.NodeActive
	}
}

func taskFailsNode(entry ledger.Entry) bool {
	failed := entry.State == ledger.Failed || entry.State == ledger.Unknown
	updateFailed := entry.Outdated && entry.Last.State == ledger.Failed
	return !entry.Dropped && (failed || updateFailed)
}

func taskAwaitsInstall(entry ledger.Entry) bool {
	return !entry.Dropped && entry.State != ledger.Completed && entry.Operation == op.Install
}
