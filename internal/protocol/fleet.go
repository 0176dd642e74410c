package protocol

import (
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// FleetWorkflow holds a cluster's register of machines.
const FleetWorkflow = "Fleet"

// Messages to a Fleet. It also answers StatusQuery, with the whole register.
const (
	ClaimUpdate = "claim"
	AmendUpdate = "amend"
	TokensQuery = "tokens"
)

// FleetID is the ID of a cluster's Fleet workflow.
func FleetID(cluster string) string { return "fleet/" + cluster }

// RunEnrolled starts a run for the register's Running machines, and waits for it. It is NotReady while another run holds the cluster.
const RunEnrolled ScheduleActivity[string, None] = "RunEnrolled"

// RunEnrolledOnChangesQueue serves a RunEnrolled that an earlier release has left waiting on ChangesQueue.
const RunEnrolledOnChangesQueue ChangeActivity[string, None] = "RunEnrolled"

// EnrollmentRequester is who asks for such runs.
const EnrollmentRequester = "enrollment"

// NodeState says where the server is in its life.
func (s *ServerState) NodeState() desired.NodeState {
	job, state := s.Job, desired.NodeActive
	builds := job != nil && !job.Excluded && job.Run.Operation.WorksFromDesired()
	install := s.Entry(desired.InstallTask)
	switch {
	case s.Host.IsDraining():
		return desired.NodeDraining
	case builds && !job.Done && !s.InService:
		return desired.NodeProvisioning
	// Its check fails until someone approves the installation.
	case install.State == ledger.Failed && install.Profile != desired.EraseProfile:
		return desired.NodePending
	case builds && job.Error != "":
		return desired.NodeFailed
	case s.HostKey == "":
		state = desired.NodePending
	}
	for _, entry := range s.Entries {
		switch {
		case entry.Dropped:
		case entry.State == ledger.Failed, entry.State == ledger.Unknown, entry.Outdated && entry.Last.State == ledger.Failed:
			return desired.NodeFailed
		case entry.State != ledger.Completed && entry.Operation == op.Install:
			state = desired.NodePending
		}
	}
	return state
}
