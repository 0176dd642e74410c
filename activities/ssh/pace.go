package ssh

import (
	"sync"
	"time"
)

// pace tells a slow script from a busy worker, on which every attempt takes longer.
// With a fixed limit, load would break up the chains, and their pieces would add to the load.
type pace struct {
	mutex sync.Mutex
	// usual is a moving average of the attempts that were quick.
	usual time.Duration
}

// quick is how long an attempt may take and still be followed in the same activity. The workflow hears of a slower one.
func (p *pace) quick() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return min(max(4*p.usual, time.Second), 4*time.Second)
}

func (p *pace) note(took time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.usual += (took - p.usual) / 16
}
