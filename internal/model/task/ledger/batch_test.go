package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/op"
)

func TestBatchedTasksAreRecordedWithTheAttemptBeforeThem(t *testing.T) {
	second := func(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }
	l := newLedger("a", "b", "c", "d")
	batch := []BatchedTask{
		l.NewBatchedTask("b", "default", "B", "n"),
		l.NewBatchedTask("c", "default", "C", "n"),
		l.NewBatchedTask("d", "default", "D", "n"),
	}
	l.StartAttempt("a", "default", Attempt{Operation: op.Install, Batch: batch}, "n", Cause{Time: second(0)})
	// A later run drops b from the spec, although b has run in the meantime.
	l.TrackTasks(listed("a", "c", "d"))

	results := []BatchedResult{
		{Duration: time.Second},
		{Duration: 2 * time.Second, Open: true, SeenOnHost: true},
	}
	l.EndAttempt("a", Outcome{Kind: Exited, BatchResults: results}, Cause{Time: second(4)})

	a := l.Entry("a")
	assert.Equal(t, Completed, a.State)
	assert.Equal(t, second(1), a.EndedAt)

	b := l.Entry("b")
	assert.Equal(t, Completed, b.State)
	assert.Equal(t, batch[0].AttemptID(), b.Last.ID)
	assert.EqualValues(t, "B", b.Content)
	assert.True(t, b.Dropped)

	c := l.Entry("c")
	assert.Equal(t, Running, c.State)
	assert.Equal(t, second(2), c.StartedAt)
	assert.True(t, c.Last.SeenOnHost)
	assert.Equal(t, batch[2:], c.Last.Batch)
	assert.Equal(t, Pending, l.Entry("d").State)

	l.EndAttempt("c", Outcome{Kind: Exited, ExitCode: 1}, Cause{})
	l.StartAttempt("d", "default", Attempt{Operation: op.Install}, "n", Cause{})
	assert.NotEqual(t, batch[2].AttemptID(), l.Entry("d").Last.ID, "the reserved ID may be closed on the host")
}
