package serverjob

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Server is a server whose last job has ended.
type Server struct {
	LastJob Result
	// LastDesired is the digest of the desired state that the last job worked from.
	LastDesired digest.Digest
	// HasWarnings is true if the last job left something for the operator or the next apply to do.
	HasWarnings bool
	// Available is true if the server was last seen running, reachable and not cordoned.
	Available bool
	// HasHostConfig is true if Slipway manages authorized keys, mounts, addresses or routes on the host. Only a
	// connection to the host can tell whether those are still right.
	HasHostConfig bool
	Ledger        ledger.Ledger
}

// IsUpToDate reports whether an apply of the given desired state can skip the server. That is so if the server's
// last job applied this same desired state in full, and nothing has been seen to change since.
func (s Server) IsUpToDate(want digest.Digest) bool {
	if !s.hasApplied(want) || !s.Available || s.HasHostConfig {
		return false
	}
	if slices.ContainsFunc(s.Ledger.Entries, ledger.Entry.HasOpenAttempt) {
		return false
	}
	return !slices.ContainsFunc(s.LastJob.Steps, s.needsHost)
}

// hasApplied reports whether the last job was an apply of this desired state that left nothing undone.
func (s Server) hasApplied(want digest.Digest) bool {
	if s.LastJob.Excluded || s.LastJob.Operation != cluster.Apply || s.LastDesired != want {
		return false
	}
	return s.LastJob.Totals().FailedServers == 0 && !s.HasWarnings
}

// needsHost reports whether an apply has to connect to the host for a step, to run it or to find out whether it must.
func (s Server) needsHost(step dag.Step) bool {
	// Inputs, such as secrets and other tasks' outputs, can change while the desired state stays the same.
	if step.HasInputs || step.Operation != op.Install {
		return true
	}

	entry := s.Ledger.Entry(step.Task)
	isCurrent := entry.State == ledger.Completed && !entry.Outdated && !entry.Incomplete
	hasMarkerUnderFormerName := entry.MarkedAs != ""
	return !isCurrent || hasMarkerUnderFormerName
}
