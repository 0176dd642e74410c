package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/op"
)

func TestFollowersAreRecordedWithTheAttemptBeforeThem(t *testing.T) {
	began := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var l Ledger
	origin := Origin{Desired: "plan"}
	l.TrackTasks([]ListedTask{{"a", origin}, {"b", origin}, {"c", origin}, {"d", origin}})
	followers := []BatchedTask{l.NewBatchedTask("b", "default", "B", "n"), l.NewBatchedTask("c", "default", "C", "n"), l.NewBatchedTask("d", "default", "D", "n")}
	l.StartAttempt("a", "default", Attempt{Operation: op.Install, Batch: followers}, "n", Cause{Time: began})
	// A later plan has dropped b, which has run meanwhile.
	l.TrackTasks([]ListedTask{{"a", origin}, {"c", origin}, {"d", origin}})

	l.EndAttempt("a", Outcome{Kind: Exited, BatchResults: []BatchedResult{{Duration: time.Second}, {Duration: 2 * time.Second, Open: true, SeenOnHost: true}}}, Cause{Time: began.Add(4 * time.Second)})
	a, b, c := l.Entry("a"), l.Entry("b"), l.Entry("c")
	assert.Equal(t, []State{Completed, Completed, Running, Pending}, []State{a.State, b.State, c.State, l.Entry("d").State})
	assert.Equal(t, []time.Time{began.Add(time.Second), began.Add(2 * time.Second)}, []time.Time{a.EndedAt, c.StartedAt})
	assert.Equal(t, []string{followers[0].AttemptID(), "B"}, []string{b.Last.ID, string(b.Content)})
	assert.True(t, b.Dropped)
	assert.Equal(t, followers[2:], c.Last.Batch)

	l.EndAttempt("c", Outcome{Kind: Exited, ExitCode: 1}, Cause{})
	l.StartAttempt("d", "default", Attempt{Operation: op.Install}, "n", Cause{})
	assert.NotEqual(t, followers[2].AttemptID(), l.Entry("d").Last.ID, "a follower's lock may have been sealed")
}
