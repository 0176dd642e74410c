package converge

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

// advanceWindow updates the stability window with one observation, and reports whether the window is complete.
// If the cluster went unobserved before this observation, nothing is known about that time and the window restarts.
func (g *Gate) advanceWindow(healthy, wasUnobserved bool, now time.Time) bool {
	if !healthy {
		if !g.HealthySince.IsZero() {
			g.HealthySince = time.Time{}
			g.Relapses++
		}
		return false
	}
	if g.HealthySince.IsZero() || wasUnobserved {
		g.HealthySince = now
	}

	isComplete := !now.Before(g.windowEnd())
	if isComplete {
		g.Reason = fmt.Sprintf("all was well for %s", g.Window)
	} else {
		g.Reason = fmt.Sprintf("all is well, and must stay so for %s", g.Window)
	}
	if g.Relapses > 0 {
		g.Reason += ", after " + text.Count(g.Relapses, "relapse")
	}
	return isComplete
}

func (g *Gate) windowEnd() time.Time { return after(g.HealthySince, g.Window) }

// incompleteWindowReason explains a stability gate that times out while the cluster is healthy.
func (g *Gate) incompleteWindowReason(now time.Time) string {
	healthyFor := text.Duration(now.Sub(g.HealthySince))
	relapses := text.Count(g.Relapses, "relapse")
	return fmt.Sprintf("all has been well for only %s of %s, after %s", healthyFor, g.Window, relapses)
}
