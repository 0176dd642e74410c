package ownership

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func markAt(second int64, nonce string) Mark { return NewMark(time.Unix(second, 0), nonce) }

func TestAStateKnowsOnlyItsOwnMarks(t *testing.T) {
	history := History{}.With(markAt(100, "a")).With(markAt(200, "b")).With(markAt(200, "b"))
	assert.Equal(t, History{"100-a", "200-b"}, history)
	assert.True(t, history.Knows(""), "a host that no run has marked")
	assert.True(t, history.Knows("100-a"))
	for _, other := range []Mark{"50-x", "100-x", "200-x", "300-x", "damaged"} {
		assert.False(t, history.Knows(other), other)
	}
	assert.False(t, History{}.Knows("100-a"), "a backup from before the first mark")
	assert.ErrorContains(t, history.Check("web-1", "300-x"), "restore a newer backup, or run slipway state recover")
}

func TestAHostThatWasLeftOutOfManyRunsIsStillKnown(t *testing.T) {
	var history History
	for run := range int64(250) {
		history = history.With(markAt(1000+run, fmt.Sprint("n", run)))
	}
	assert.Len(t, history, keptMarks)
	assert.True(t, history.Knows(markAt(1000, "n0")))
	assert.False(t, history.Knows(markAt(1200, "another")))
	assert.False(t, history.Knows("damaged"))
}
