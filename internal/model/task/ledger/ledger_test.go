package ledger

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/op"
)

func listed(tasks ...string) []ListedTask {
	var list []ListedTask
	for _, task := range tasks {
		list = append(list, ListedTask{Task: task, Origin: Origin{Desired: "desired"}})
	}
	return list
}

// newLedger returns a ledger in which the tasks are pending.
func newLedger(tasks ...string) *Ledger {
	l := &Ledger{}
	l.TrackTasks(listed(tasks...))
	return l
}

// newInstalledLedger returns a ledger in which the task "t" is completed at "v1".
func newInstalledLedger() *Ledger {
	l := newLedger("t")
	l.runAttempt(op.Install, "v1", Outcome{Kind: Exited})
	return l
}

// runAttempt records a whole attempt at the task "t".
func (l *Ledger) runAttempt(operation op.Op, content digest.Digest, outcome Outcome) State {
	l.StartAttempt("t", "default", Attempt{Operation: operation, Version: Version{Content: content}}, "n", Cause{})
	return l.EndAttempt("t", outcome, Cause{})
}

func TestHowAnInstallEnds(t *testing.T) {
	for name, test := range map[string]struct {
		outcome    Outcome
		seenOnHost bool
		state      State
		attempts   int
		reason     string
	}{
		"success":           {Outcome{Kind: Exited}, false, Completed, 1, ""},
		"failure":           {Outcome{Kind: Exited, ExitCode: 3}, false, Failed, 1, "exit status 3"},
		"timeout":           {Outcome{Kind: TimedOut}, false, Failed, 1, "killed at its timeout"},
		"never started":     {Outcome{Kind: NotStarted}, false, Pending, 0, ""},
		"started, and gone": {Outcome{Kind: NotStarted}, true, Failed, 1, Outcome{Kind: Vanished}.Explain()},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger("t")
			l.StartAttempt("t", "default", Attempt{Operation: op.Install, SeenOnHost: test.seenOnHost}, "n", Cause{})
			l.MarkOutcomeUnknown("t", "cut off", Cause{})
			require.True(t, l.Entry("t").HasOpenAttempt())

			l.EndAttempt("t", test.outcome, Cause{})
			entry := l.Entry("t")
			assert.Equal(t, test.state, entry.State)
			assert.Equal(t, test.attempts, entry.Attempts)
			assert.Equal(t, test.reason, entry.Reason)

			l.StartAttempt("t", "default", Attempt{Operation: op.Install}, "n", Cause{})
			assert.Equal(t, "t/2-n", l.Entry("t").Last.ID, "an ID is never used again")
		})
	}
}

func TestTrackTasksFollowsRenamesAndKeepsDroppedTasksThatHaveRun(t *testing.T) {
	l := newLedger("a-b", "old", "gone", "never-ran")
	for _, task := range []string{"a-b", "old", "gone"} {
		l.Correct(task, Completed, Cause{})
	}

	l.Rename("old", "new", Cause{})
	l.TrackTasks(listed("new", "a_b"))

	var got []string
	for _, entry := range l.Entries {
		got = append(got, fmt.Sprintf("%s %s dropped=%t", entry.Task, entry.State, entry.Dropped))
	}
	want := []string{"new completed dropped=false", "a_b completed dropped=false", "gone completed dropped=true"}
	assert.Equal(t, want, got)
}

func TestCorrectClosesAnAttemptWhoseOutcomeIsUnknown(t *testing.T) {
	l := newLedger("t")
	l.StartAttempt("t", "default", Attempt{Operation: op.Install}, "n", Cause{})
	l.MarkOutcomeUnknown("t", "cut off", Cause{})

	l.Correct("t", Pending, Cause{RequestedBy: "ada"})
	entry := l.Entry("t")
	assert.False(t, entry.HasOpenAttempt())
	assert.Equal(t, "set by ada", entry.Reason)
	assert.Equal(t, "from unknown to pending", l.Events[len(l.Events)-1].Detail)
}

func TestEventsAreBounded(t *testing.T) {
	var l Ledger
	for range 3 * MaxEvents {
		l.LogServerEvent(strings.Repeat("x", 1000), Cause{})
	}
	require.Len(t, l.Events, MaxEvents)
	assert.Equal(t, 3*MaxEvents, l.LastSeq())
	assert.LessOrEqual(t, len(l.Events[0].Detail), MaxReason)
}

func TestFormerSecretsAreKeptWithinBounds(t *testing.T) {
	l := newInstalledLedger()
	l.AddSecretRefs(SecretRef{ID: "rotated", Blob: "first"})
	for i := range 2 * MaxSecretRefs {
		l.AddSecretRefs(SecretRef{ID: "current", Blob: digest.Digest(fmt.Sprint("sealed again ", i%2))})
	}
	l.runAttempt(op.Update, "v1", Outcome{Kind: Exited, Outputs: "produced"})
	l.runAttempt(op.Delete, "v1", Outcome{Kind: Exited})
	assert.Equal(t, []digest.Digest{"first", "produced", "sealed again 1"}, l.SecretBlobs())

	for i := range 2 * MaxSecretRefs {
		l.AddSecretRefs(SecretRef{ID: fmt.Sprint(i), Blob: "many"})
	}
	assert.Len(t, l.SecretRefs, MaxSecretRefs)
}
