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

// Heard is a heartbeat, and when it came.
type Heard struct {
	Heartbeat
	At time.Time `json:"at"`
}

func (h Heard) tell(instance *Instance) {
	if instance.Verdict = Unhealthy; h.Healthy == nil || *h.Healthy {
		instance.Verdict, instance.SeenAt = Healthy, h.At
	}
}

// Hear notes a heartbeat, for the next pass to act on.
func (s *State) Hear(beat Heartbeat, now time.Time) {
	renamed := find(s.Services, func(service Service) bool { return service.Formerly == beat.Service })
	if renamed != nil && beat.Service != "" {
		beat.Service = renamed.Name
	}
	heard := Heard{Heartbeat: beat, At: now}
	s.Unplaced = slices.DeleteFunc(slices.Clone(s.Unplaced), func(h Heard) bool { return h.Service == beat.Service && h.Server == beat.Server })
	// The coming plan may add the instance, or change it so that it starts afresh.
	kept := s.Expecting && len(s.Unplaced) < maxUnplaced && len(beat.Service+beat.Server) <= maxNames
	if kept {
		s.Unplaced = append(s.Unplaced, heard)
	}
	switch instance := s.instance(beat.Service, beat.Server); {
	case instance != nil && s.service(beat.Service).Pushed:
		heard.tell(instance)
	case kept:
	case instance == nil:
		s.IgnoredHeartbeat = text.Line(fmt.Sprintf("service %q has no instance on server %q", beat.Service, beat.Server), maxLine)
	default:
		s.IgnoredHeartbeat = "the health.type of service " + beat.Service + " is not heartbeat"
	}
}
