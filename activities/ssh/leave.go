package ssh

import (
	"context"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/store/entity"
)

const leaveTimeout = 6 * time.Second

// leave remembers whether the last run that was asked lets scripts start. All of a worker's chains share it, so its cost does not grow with the cluster.
type leave struct {
	mutex   sync.Mutex
	run     string
	until   time.Time
	granted bool
}

// leaveLasts is how long a run's word stands, by how long it took to get. Chains stand still meanwhile, so a busy run
// is asked less often. A pause needs as many exchanges with Temporal to reach a server that is not in a chain.
func leaveLasts(took time.Duration) time.Duration {
	return min(max(4*took, 100*time.Millisecond), leaveTimeout)
}

// mayFollow is false once the run is paused or cancelled, or if it does not say.
func (a *activities) mayFollow(ctx context.Context, run string) bool {
	a.leave.mutex.Lock()
	defer a.leave.mutex.Unlock()
	asked := time.Now()
	if a.leave.run != run || asked.After(a.leave.until) {
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		control, err := entity.RunControl(ctx, a.client, run)
		lasts := leaveLasts(0)
		a.leave.granted = err == nil && !control.Paused && !control.Cancelled
		if a.leave.granted {
			lasts = leaveLasts(time.Since(asked))
		}
		a.leave.run, a.leave.until = run, time.Now().Add(lasts)
	}
	return a.leave.granted
}
