package publish

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// Anyone may send a heartbeat with any names in it. These limits keep the pending ones within one Temporal payload.
const (
	maxPendingHeartbeats = 2000
	// maxHeartbeatNameBytes limits the names of the service and the server together.
	maxHeartbeatNameBytes = 128
)

// Heartbeat is an instance's own report of its health.
type Heartbeat struct {
	Service string `json:"service"`
	Server  string `json:"server"`
	// Healthy defaults to true.
	Healthy *bool `json:"healthy,omitempty"`
}

// ReceivedHeartbeat is a heartbeat with the time of its arrival.
type ReceivedHeartbeat struct {
	Heartbeat
	At time.Time `json:"at"`
}

func (h ReceivedHeartbeat) isFor(service, server string) bool {
	return h.Service == service && h.Server == server
}

func (h ReceivedHeartbeat) applyTo(instance *Instance) {
	if h.Healthy != nil && !*h.Healthy {
		instance.LastResult = Unhealthy
		return
	}
	instance.LastResult = Healthy
	instance.LastHealthyAt = h.At
}

// RecordHeartbeat stores a heartbeat. The next pass acts on it.
func (s *State) RecordHeartbeat(beat Heartbeat, now time.Time) {
	renamed := find(s.Services, func(service Service) bool { return service.FormerName == beat.Service })
	if renamed != nil && beat.Service != "" {
		beat.Service = renamed.Name
	}

	received := ReceivedHeartbeat{Heartbeat: beat, At: now}
	isPending := s.keepPending(received)

	instance := s.findInstance(beat.Service, beat.Server)
	switch {
	case instance != nil && s.findService(beat.Service).UsesHeartbeats:
		received.applyTo(instance)
	case isPending:
		// The apply in progress may give it an instance.
	case instance == nil:
		problem := fmt.Sprintf("service %q has no instance on server %q", beat.Service, beat.Server)
		s.IgnoredHeartbeat = text.Line(problem, maxLine)
	default:
		s.IgnoredHeartbeat = "the health.type of service " + beat.Service + " is not heartbeat"
	}
}

// keepPending drops the sender's earlier pending heartbeat, and keeps this one if an apply is in progress. That apply
// may add the instance, or change it so that its history starts again. It reports whether the heartbeat was kept.
func (s *State) keepPending(beat ReceivedHeartbeat) bool {
	s.PendingHeartbeats = slices.DeleteFunc(slices.Clone(s.PendingHeartbeats), func(earlier ReceivedHeartbeat) bool {
		return earlier.isFor(beat.Service, beat.Server)
	})

	fits := len(s.PendingHeartbeats) < maxPendingHeartbeats && len(beat.Service+beat.Server) <= maxHeartbeatNameBytes
	if !s.ApplyInProgress || !fits {
		return false
	}
	s.PendingHeartbeats = append(s.PendingHeartbeats, beat)
	return true
}

func (s *State) findPendingHeartbeat(service, server string) *ReceivedHeartbeat {
	return find(s.PendingHeartbeats, func(beat ReceivedHeartbeat) bool { return beat.isFor(service, server) })
}
