package remote

import (
	"context"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/entity"
)

const (
	// leaveLasts is how long a run's word stands. All of a worker's chains share it, so its cost does not grow with the cluster.
	leaveLasts   = 100 * time.Millisecond
	leaveTimeout = 6 * time.Second
)

// leave remembers whether the last run that was asked lets scripts start.
type leave struct {
	mutex   sync.Mutex
	run     string
	asked   time.Time
	granted bool
}

// mayFollow is false once the run is paused or cancelled, or if it does not say.
func (a *activities) mayFollow(ctx context.Context, run string) bool {
	a.leave.mutex.Lock()
	defer a.leave.mutex.Unlock()
	if a.leave.run != run || time.Since(a.leave.asked) > leaveLasts {
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		control, err := entity.Control(ctx, a.client, run)
		a.leave.run, a.leave.asked, a.leave.granted = run, time.Now(), err == nil && !control.Paused && !control.Cancelled
	}
	return a.leave.granted
}
