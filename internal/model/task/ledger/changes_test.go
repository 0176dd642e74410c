package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestWhichOutcomesLeaveAnInstalledTaskIncomplete(t *testing.T) {
	failed := Outcome{Kind: Exited, ExitCode: 1}
	for name, test := range map[string]struct {
		operation  op.Op
		outcome    Outcome
		state      State
		incomplete bool
	}{
		"updated":              {op.Update, Outcome{Kind: Exited}, Completed, false},
		"update failed":        {op.Update, failed, Completed, true},
		"update cancelled":     {op.Update, Outcome{Kind: Cancelled}, Completed, true},
		"update rolled back":   {op.Update, Outcome{Kind: TimedOut, Rollback: RolledBack}, Completed, true},
		"update lost":          {op.Update, Outcome{Kind: FolderLost}, Unknown, true},
		"template rejected":    {op.Update, Outcome{Kind: Rejected}, Completed, false},
		"only uploads arrived": {op.Update, Outcome{Kind: NotStarted, HostChanged: true}, Completed, true},
		"installed again":      {op.Install, Outcome{Kind: Exited}, Completed, false},
		"install failed":       {op.Install, failed, Failed, true},
		"delete failed":        {op.Delete, failed, Completed, true},
		"restart failed":       {op.Restart, failed, Completed, false},
		"restart lost":         {op.Restart, Outcome{Kind: FolderLost}, Completed, false},
	} {
		t.Run(name, func(t *testing.T) {
			l := newInstalledLedger()
			l.runAttempt(test.operation, "v2", test.outcome)
			assert.Equal(t, test.state, l.Entry("t").State)
			assert.False(t, l.Entry("t").HasOpenAttempt())

			for _, readiness := range []Readiness{Ready, NotReady, Ready} {
				l.RecordProbe("t", readiness.Because("why"), true, Cause{})
				assert.Equal(t, test.incomplete, l.Entry("t").Incomplete, "a probe cannot tell which version runs")
			}

			l.runAttempt(op.Update, "v1", Outcome{Kind: Exited})
			assert.False(t, l.Entry("t").ChangeFailed())
		})
	}
}

func TestAChangeCanFailAfterItsScriptHasSucceeded(t *testing.T) {
	l := newInstalledLedger()
	l.FailChange("t", "web is unhealthy", Cause{})
	assert.True(t, l.Entry("t").ChangeFailed())
	assert.Equal(t, IncompleteContent, l.Entry("t").MarkerContent())

	l.Correct("t", Completed, Cause{})
	assert.False(t, l.Entry("t").ChangeFailed())
}

func TestAnInstallWhoseFolderIsLostStaysUnknown(t *testing.T) {
	l := newLedger("t")
	assert.Equal(t, Unknown, l.runAttempt(op.Install, "v1", Outcome{Kind: FolderLost}))

	l.Block("t", "its dependency failed", true, Cause{})
	assert.True(t, l.Entry("t").IsUnverified())
	assert.False(t, l.Entry("t").WasCompleted())
}

func TestAHostsMarkerCompletesAnInstallThatDidNotRun(t *testing.T) {
	for _, content := range []digest.Digest{"v0", IncompleteContent} {
		l := newLedger("t")
		assert.False(t, l.Entry("t").IgnoresMarker())

		state := l.runAttempt(op.Install, "v1", Outcome{Kind: AlreadyInstalled, MarkerContent: content})
		assert.Equal(t, Completed, state)
		entry := l.Entry("t")
		assert.True(t, entry.Last.FoundInstalled())
		assert.Zero(t, entry.Attempts)
		assert.Equal(t, content, entry.MarkerContent())
	}
}

func TestARepeatedInstallIgnoresTheMarkerUntilItSucceeds(t *testing.T) {
	for name, requestRepeat := range map[string]func(*Ledger){
		"the task has changed":     func(*Ledger) {},
		"a reinstall":              func(l *Ledger) { l.runAttempt(op.Reinstall, "", Outcome{Kind: Exited}) },
		"set to pending":           func(l *Ledger) { l.Correct("t", Pending, Cause{}) },
		"the machine was replaced": (*Ledger).Reset,
		"a probe failed":           func(l *Ledger) { l.RecordProbe("t", NotReady.Because("down"), false, Cause{}) },
	} {
		l := newInstalledLedger()
		requestRepeat(l)

		l.runAttempt(op.Install, "v2", Outcome{Kind: UploadFailed})
		assert.True(t, l.Entry("t").Repeat, name)
		l.runAttempt(op.Install, "v2", Outcome{Kind: Exited})
		assert.False(t, l.Entry("t").Repeat, name)
	}
}
