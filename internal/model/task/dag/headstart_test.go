package dag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAHeadStartGrowsWithTheCrowdUpToALimit(t *testing.T) {
	for waiting, wanted := range map[int]time.Duration{0: 0, 2: 30 * time.Millisecond, 99: 300 * time.Millisecond} {
		assert.Equal(t, wanted, HeadStart(waiting), waiting)
	}
}
