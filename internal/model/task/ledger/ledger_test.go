package ledger

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/task/op"
)

func tracking(tasks ...string) (listings []ListedTask) {
	for _, task := range tasks {
		listings = append(listings, ListedTask{Task: task, Origin: Origin{Desired: "p"}})
	}
	return listings
}

func TestHowAnInstallEnds(t *testing.T) {
	for name, c := range map[string]struct {
		outcome  Outcome
		seen     bool
		state    State
		attempts int
		reason   string
	}{
		"success":           {Outcome{Kind: Exited}, false, Completed, 1, ""},
		"failure":           {Outcome{Kind: Exited, ExitCode: 3}, false, Failed, 1, "exit status 3"},
		"timeout":           {Outcome{Kind: TimedOut}, false, Failed, 1, "killed at its timeout"},
		"never started":     {Outcome{Kind: NotStarted}, false, Pending, 0, ""},
		"started, and gone": {Outcome{Kind: NotStarted}, true, Failed, 1, Outcome{Kind: Vanished}.Explain()},
	} {
		var l Ledger
		l.TrackTasks(tracking("t"))
		l.StartAttempt("t", "default", Attempt{Operation: op.Install, SeenOnHost: c.seen}, "n", Cause{})
		l.MarkOutcomeUnknown("t", "cut off", Cause{})
		require.True(t, l.Entry("t").HasOpenAttempt())
		l.EndAttempt("t", c.outcome, Cause{})
		entry := l.Entry("t")
		assert.Equal(t, c.state, entry.State, name)
		assert.Equal(t, c.attempts, entry.Attempts, name)
		assert.Equal(t, c.reason, entry.Reason, name)

		l.StartAttempt("t", "default", Attempt{Operation: op.Install}, "n", Cause{})
		assert.Equal(t, "t/2-n", l.Entry("t").Last.ID, "%s: an ID never comes again", name)
	}
}

func TestTrackDropsAndRenames(t *testing.T) {
	var l Ledger
	l.TrackTasks(tracking("a-b", "old", "gone", "untouched"))
	for _, task := range []string{"a-b", "old", "gone"} {
		l.Correct(task, Completed, Cause{})
	}
	l.Rename("old", "new", Cause{})
	l.TrackTasks(tracking("new", "a_b"))
	var got []string
	for _, entry := range l.Entries {
		got = append(got, fmt.Sprint(entry.Task, " ", entry.State, " ", entry.Dropped))
	}
	assert.Equal(t, []string{"new completed false", "a_b completed false", "gone completed true"}, got)
}

func TestEventsAreBounded(t *testing.T) {
	var l Ledger
	for range 3 * MaxEvents {
		l.LogServerEvent(strings.Repeat("x", 10000), Cause{})
	}
	require.Len(t, l.Events, MaxEvents)
	assert.Equal(t, 3*MaxEvents, l.Events[MaxEvents-1].Seq)
	assert.LessOrEqual(t, len(l.Events[0].Detail), MaxReason)
}
