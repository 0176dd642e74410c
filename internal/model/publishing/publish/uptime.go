package publish

import (
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Uptime detects Slipway's own downtime, so that no heartbeat expires during a time in which none could arrive.
// The Publisher workflow records the time at every tick. A gap of more than two ticks is downtime, whatever its cause.
type Uptime struct {
	// Tick is zero if no service has heartbeats that expire.
	Tick time.Duration `json:"tick,omitempty"`
	// Since is when the last downtime ended.
	Since time.Time `json:"since,omitzero"`
	// SeenAt is when the workflow last ran.
	SeenAt time.Time `json:"seen_at,omitzero"`
}

// Record notes that the workflow is running at this time.
func (u *Uptime) Record(now time.Time) {
	if u.Tick == 0 {
		*u = Uptime{}
		return
	}

	if now.Sub(u.SeenAt) > 2*u.Tick {
		u.Since = now
	}
	u.SeenAt = now
}

// UptimeTick returns a tenth of the shortest heartbeat timeout, but at least a second and at most a minute.
// It returns zero if no service has heartbeats that expire.
func UptimeTick(services desired.Services) time.Duration {
	var shortest time.Duration
	for _, service := range services {
		if service.Health.Type != desired.HealthHeartbeat || service.HeartbeatTimeout == 0 {
			continue
		}

		tenth := time.Duration(service.HeartbeatTimeout) / 10
		tick := min(max(tenth, time.Second), time.Minute)
		if shortest == 0 || tick < shortest {
			shortest = tick
		}
	}
	return shortest
}
