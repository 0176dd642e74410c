package batch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheQuickLimitFollowsTheLoadWithinBounds(t *testing.T) {
	var pace Pace
	assert.Equal(t, time.Second, pace.QuickLimit())

	for _, step := range []struct{ duration, want time.Duration }{
		{50 * time.Millisecond, time.Second},
		{600 * time.Millisecond, 2400 * time.Millisecond},
		{2 * time.Second, 4 * time.Second},
		{50 * time.Millisecond, time.Second},
	} {
		for range 200 {
			pace.Observe(step.duration)
		}
		assert.InDelta(t, step.want, pace.QuickLimit(), float64(time.Millisecond), step.duration)
	}
}

func TestABatchEndsAfterOutputsOrAtItsTimeLimit(t *testing.T) {
	var pace Pace
	assert.True(t, pace.AllowsNext(5*time.Second, false))
	assert.False(t, pace.AllowsNext(6*time.Second, false))
	assert.False(t, pace.AllowsNext(0, true))
}

func TestABusyRunIsQueriedLessOften(t *testing.T) {
	for queryTime, want := range map[time.Duration]time.Duration{
		2 * time.Millisecond:   100 * time.Millisecond,
		300 * time.Millisecond: 1200 * time.Millisecond,
		5 * time.Second:        6 * time.Second,
	} {
		assert.Equal(t, want, ControlTTL(queryTime), "after %s", queryTime)
	}
}
