package ssh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestQuickFollowsTheLoadWithinBounds(t *testing.T) {
	var p pace
	assert.Equal(t, time.Second, p.quick())
	for _, step := range []struct{ took, quick time.Duration }{
		{50 * time.Millisecond, time.Second},
		{600 * time.Millisecond, 2400 * time.Millisecond},
		{2 * time.Second, 4 * time.Second},
		{50 * time.Millisecond, time.Second},
	} {
		for range 200 {
			p.note(step.took)
		}
		assert.InDelta(t, step.quick, p.quick(), float64(time.Millisecond), step.took)
	}
}
