package ownership

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func markAt(second int64, nonce string) Mark { return NewMark(time.Unix(second, 0), nonce) }

func TestAStateAcceptsOnlyItsOwnMarks(t *testing.T) {
	history := MarkHistory{}.With(markAt(100, "a")).With(markAt(200, "b")).With(markAt(200, "b"))
	assert.Equal(t, MarkHistory{"100-a", "200-b"}, history)

	assert.True(t, history.Accepts(""), "a host that no run has marked")
	assert.True(t, history.Accepts("100-a"))
	for _, other := range []Mark{"50-x", "100-x", "200-x", "300-x", "damaged"} {
		assert.False(t, history.Accepts(other), other)
	}
	assert.False(t, MarkHistory{}.Accepts("100-a"), "a backup from before the first mark")
	assert.ErrorContains(t, history.Check("web-1", "300-x"), "restore a newer backup, or run slipway state recover")
}

func TestAMarkFromBeforeAFullHistoryIsAccepted(t *testing.T) {
	var history MarkHistory
	for run := range int64(250) {
		history = history.With(markAt(1000+run, fmt.Sprint("n", run)))
	}

	assert.Len(t, history, maxMarks)
	assert.True(t, history.Accepts(markAt(1000, "n0")))
	assert.False(t, history.Accepts(markAt(1200, "another")))
	assert.False(t, history.Accepts("damaged"))
}

func TestAMarkNamesItsRun(t *testing.T) {
	mark := markAt(100, "abc")

	assert.True(t, mark.IsFromRun("abc"))
	assert.False(t, mark.IsFromRun("bc"))
	assert.False(t, Mark("100-").IsFromRun(""))
}
