package protocol

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// IsBusySince reports whether a sync must leave the server alone, because it has been removed, a run is working on it,
// or a run has worked on it since the sync started.
func (s *ServerState) IsBusySince(basis cluster.SyncBasis) bool {
	if s.Removed {
		return true
	}
	if s.Job == nil {
		return false
	}
	return !s.Job.Done || basis.MayHaveChangedServer(s.Job.Run.Number, s.Job.Excluded)
}

// DriftRecord returns the part of the state that a sync needs.
func (s *ServerState) DriftRecord(member cluster.Member) drift.ServerRecord {
	// While there is a boot key, the server's permanent host key is not in use yet.
	hasPermanentKey := s.HostKey != "" && s.BootKey == nil

	return drift.ServerRecord{
		Member:    member,
		Condition: drift.Condition{State: drift.State(s.ProviderState), Unreachable: s.Unreachable},
		Created:   s.HetznerID != 0,
		Reached:   s.Dir != "" && hasPermanentKey,
		Entries:   s.Entries,
	}
}

// ValidateObservation fails as Superseded if a run, or a later sync, has made the observation stale.
func (s *ServerState) ValidateObservation(observation SyncObservation) error {
	hasLaterSync := observation.Basis.StartedAt.Before(s.SyncedAt)
	if hasLaterSync || s.IsBusySince(observation.Basis) {
		return failure.Superseded.Errorf("a run or another sync has worked on %s since this sync started", s.Name)
	}
	return nil
}

// RecordObservation stores an observation that has passed ValidateObservation. It is idempotent.
func (s *ServerState) RecordObservation(observation SyncObservation, cause ledger.Cause) {
	state := ProviderState(observation.State)
	if state != s.ProviderState || observation.Unreachable != s.Unreachable {
		s.ProviderState = state
		s.Unreachable = observation.Unreachable
		for _, note := range observation.Notes {
			s.LogServerEvent(note, cause)
		}
	}

	for _, answer := range observation.Answers {
		s.RecordProbe(answer.Task, answer.ProbeResult, observation.Confirm, cause)
	}
	s.SyncedAt = observation.Basis.StartedAt
}
