package hcloudsim

import "time"

// These durations are on the stand-in's clock, which runs Options.ClockSpeed times as fast as real time. The resize's
// is the average that Hetzner's Ansible collection states. The others are guesses, and only their order matters.
const (
	bootTime = 10 * time.Second
	// attachLag is how long the other actions of a create request go on after the server has started.
	attachLag      = 15 * time.Second
	interfaceDelay = 20 * time.Second
	releaseTime    = 30 * time.Second
	resizeTime     = 160 * time.Second
)

// scaled converts a duration on the stand-in's clock to real time.
func (o Options) scaled(d time.Duration) time.Duration { return d / time.Duration(o.ClockSpeed) }

func (c *Cloud) scaled(d time.Duration) time.Duration { return c.options.scaled(d) }

// afterDelay calls do after a delay in real time, with the lock held, unless the cloud has been closed by then.
func (c *Cloud) afterDelay(delay time.Duration, do func()) {
	time.AfterFunc(delay, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if !c.closed {
			do()
		}
	})
}
