package publish

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// These keep unplaced heartbeats, which anyone may send, within one payload.
const (
	maxUnplaced = 2000
	maxNames    = 128
)

// Heartbeat is an instance's own word on its health.
type Heartbeat struct {
	Service string `json:"service"`
	Server  string `json:"server"`
	// Healthy is true unless it is given.
	Healthy *bool `json:"healthy,omitempty"`
}

// ReceivedHeartbeat is a heartbeat, and when it came.
type ReceivedHeartbeat struct {
	Heartbeat
	At time.Time `json:"at"`
}

func (h ReceivedHeartbeat) tell(instance *Instance) {
	instance.LastResult = Unhealthy
	if h.Healthy == nil || *h.Healthy {
		instance.LastResult, instance.LastHealthyAt = Healthy, h.At
	}
}

// RecordHeartbeat notes a heartbeat, for the next pass to act on.
func (s *State) RecordHeartbeat(beat Heartbeat, now time.Time) {
	renamed := find(s.Services, func(service Service) bool { return service.FormerName == beat.Service })
	if renamed != nil && beat.Service != "" {
		beat.Service = renamed.Name
	}
	heard := ReceivedHeartbeat{Heartbeat: beat, At: now}
	s.PendingHeartbeats = slices.DeleteFunc(slices.Clone(s.PendingHeartbeats), func(h ReceivedHeartbeat) bool { return h.Service == beat.Service && h.Server == beat.Server })
	// The coming plan may add the instance, or change it so that it starts afresh.
	kept := s.ApplyInProgress && len(s.PendingHeartbeats) < maxUnplaced && len(beat.Service+beat.Server) <= maxNames
	if kept {
		s.PendingHeartbeats = append(s.PendingHeartbeats, heard)
	}
	instance := s.instance(beat.Service, beat.Server)
	switch {
	case instance != nil && s.service(beat.Service).UsesHeartbeats:
		heard.tell(instance)
	case kept:
	case instance == nil:
		s.IgnoredHeartbeat = text.Line(fmt.Sprintf("service %q has no instance on server %q", beat.Service, beat.Server), maxLine)
	default:
		s.IgnoredHeartbeat = "the health.type of service " + beat.Service + " is not heartbeat"
	}
}
