package publish

import (
	"time"

	"github.com/slipway/slipway/internal/model/desired"
)

// Uptime tells the time in which heartbeats could arrive from the time in which Slipway was down.
// The publisher notes the time at every tick. A gap of more than two ticks is downtime, whatever its cause.
type Uptime struct {
	// Tick is zero if no service has heartbeats that expire.
	Tick time.Duration `json:"tick,omitempty"`
	// Since is when the last downtime ended, and SeenAt when the publisher last ran.
	Since  time.Time `json:"since,omitzero"`
	SeenAt time.Time `json:"seen_at,omitzero"`
}

// Record records that the publisher runs.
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

// UptimeTick returns a tenth of the shortest heartbeat timeout, between a second and a minute, or zero if there is none.
func UptimeTick(services desired.Services) (tick time.Duration) {
	for _, service := range services {
		if service.Health.Type != desired.HealthHeartbeat || service.HeartbeatTimeout == 0 {
			continue
		}
		own := min(max(time.Duration(service.HeartbeatTimeout)/10, time.Second), time.Minute)
		if tick == 0 || own < tick {
			tick = own
		}
	}
	return tick
}
