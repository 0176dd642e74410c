package protocol

import (
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/op"
	"github.com/slipway/slipway/internal/plan"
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
const RunEnrolled Activity[string, None] = "RunEnrolled"

// Enroller is who asks for such runs.
const Enroller = "enrollment"

// NodeState says where the server is in its life.
func (s *ServerState) NodeState() plan.NodeState {
	job, state := s.Job, plan.NodeActive
	builds := job != nil && !job.LeftOut && job.Run.Operation.Planned()
	switch install := s.Entry(plan.InstallTask); {
	case s.Host.Draining():
		return plan.NodeDraining
	case builds && !job.Done && !s.InService:
		return plan.NodeProvisioning
	// Its check fails until someone approves the installation.
	case install.State == ledger.Failed && install.Profile != plan.EraseProfile:
		return plan.NodePending
	case builds && job.Error != "":
		return plan.NodeFailed
	case s.HostKey == "":
		state = plan.NodePending
	}
	for _, entry := range s.Entries {
		switch {
		case entry.Dropped:
		case entry.State == ledger.Failed, entry.State == ledger.Unknown, entry.Outdated && entry.Last.State == ledger.Failed:
			return plan.NodeFailed
		case entry.State != ledger.Completed && entry.Operation == op.Install:
			state = plan.NodePending
		}
	}
	return state
}
