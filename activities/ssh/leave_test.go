package ssh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABusyRunIsAskedLessOften(t *testing.T) {
	for took, lasts := range map[time.Duration]time.Duration{
		2 * time.Millisecond:   100 * time.Millisecond,
		300 * time.Millisecond: 1200 * time.Millisecond,
		5 * time.Second:        6 * time.Second,
	} {
		assert.Equal(t, lasts, leaveLasts(took), "after %s", took)
	}
}
