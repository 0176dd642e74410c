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
	origin := Origin{Plan: "plan"}
	l.Track([]Listing{{"a", origin}, {"b", origin}, {"c", origin}, {"d", origin}})
	followers := []Follower{l.NewFollower("b", "default", "B", "n"), l.NewFollower("c", "default", "C", "n"), l.NewFollower("d", "default", "D", "n")}
	l.Start("a", "default", Attempt{Operation: op.Install, Followers: followers}, "n", Cause{Time: began})
	// A later plan has dropped b, which has run meanwhile.
	l.Track([]Listing{{"a", origin}, {"c", origin}, {"d", origin}})

	l.End("a", Outcome{Kind: Exited, Sequels: []Sequel{{Took: time.Second}, {Took: 2 * time.Second, Open: true, Seen: true}}}, Cause{Time: began.Add(4 * time.Second)})
	a, b, c := l.Entry("a"), l.Entry("b"), l.Entry("c")
	assert.Equal(t, []State{Completed, Completed, Running, Pending}, []State{a.State, b.State, c.State, l.Entry("d").State})
	assert.Equal(t, []time.Time{began.Add(time.Second), began.Add(2 * time.Second)}, []time.Time{a.EndedAt, c.StartedAt})
	assert.Equal(t, []string{followers[0].ID(), "B"}, []string{b.Last.ID, string(b.Content)})
	assert.True(t, b.Dropped)
	assert.Equal(t, followers[2:], c.Last.Followers)

	l.End("c", Outcome{Kind: Exited, ExitCode: 1}, Cause{})
	l.Start("d", "default", Attempt{Operation: op.Install}, "n", Cause{})
	assert.NotEqual(t, followers[2].ID(), l.Entry("d").Last.ID, "a follower's lock may have been sealed")
}
