package ledger

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/op"
)

func (l *Ledger) try(operation op.Op, content digest.Digest, outcome Outcome) State {
	l.StartAttempt("t", "default", Attempt{Operation: operation, Version: Version{Content: content}}, "n", Cause{})
	return l.EndAttempt("t", outcome, Cause{})
}

func installed() *Ledger {
	l := &Ledger{}
	l.TrackTasks(tracking("t"))
	l.try(op.Install, "v1", Outcome{Kind: Exited})
	return l
}

func TestWhichEndsLeaveATaskIncomplete(t *testing.T) {
	failure := Outcome{Kind: Exited, ExitCode: 1}
	for name, c := range map[string]struct {
		operation  op.Op
		outcome    Outcome
		state      State
		incomplete bool
	}{
		"updated":              {op.Update, Outcome{Kind: Exited}, Completed, false},
		"update failed":        {op.Update, failure, Completed, true},
		"update cancelled":     {op.Update, Outcome{Kind: Cancelled}, Completed, true},
		"update rolled back":   {op.Update, Outcome{Kind: TimedOut, Rollback: RolledBack}, Completed, true},
		"update lost":          {op.Update, Outcome{Kind: FolderLost}, Unknown, true},
		"template refused":     {op.Update, Outcome{Kind: Rejected}, Completed, false},
		"only uploads arrived": {op.Update, Outcome{Kind: NotStarted, HostChanged: true}, Completed, true},
		"installed again":      {op.Install, Outcome{Kind: Exited}, Completed, false},
		"install failed":       {op.Install, failure, Failed, true},
		"delete failed":        {op.Delete, failure, Completed, true},
		"restart failed":       {op.Restart, failure, Completed, false},
		"restart lost":         {op.Restart, Outcome{Kind: FolderLost}, Completed, false},
	} {
		l := installed()
		l.try(c.operation, "v2", c.outcome)
		assert.Equal(t, c.state, l.Entry("t").State, name)
		assert.False(t, l.Entry("t").HasOpenAttempt(), name)

		for _, readiness := range []Readiness{Ready, NotReady, Ready} {
			l.RecordProbe("t", readiness.Because("why"), true, Cause{})
			assert.Equal(t, c.incomplete, l.Entry("t").Incomplete, "%s: no probe can tell", name)
		}
		l.try(op.Update, "v1", Outcome{Kind: Exited})
		assert.False(t, l.Entry("t").ChangeFailed(), name)
	}
}

func TestAChangeCanFailAfterTheFact(t *testing.T) {
	l := installed()
	l.FailChange("t", "web is unhealthy", Cause{})
	assert.True(t, l.Entry("t").ChangeFailed())
	assert.Equal(t, IncompleteContent, l.Entry("t").MarkerContent())

	l.Correct("t", Completed, Cause{})
	assert.False(t, l.Entry("t").ChangeFailed())
}

func TestALostInstallIsUnknown(t *testing.T) {
	var l Ledger
	l.TrackTasks(tracking("t"))
	assert.Equal(t, Unknown, l.try(op.Install, "v1", Outcome{Kind: FolderLost}))
	l.Block("t", "its dependency failed", true, Cause{})
	assert.True(t, l.Entry("t").IsUnverified())
	assert.False(t, l.Entry("t").WasCompleted())
}

func TestAHostsMarkerCompletesAnInstallThatDidNotRun(t *testing.T) {
	for _, marked := range []digest.Digest{"v0", IncompleteContent} {
		var l Ledger
		l.TrackTasks(tracking("t"))
		assert.False(t, l.Entry("t").IgnoresMarker())
		assert.Equal(t, Completed, l.try(op.Install, "v1", Outcome{Kind: AlreadyInstalled, MarkerContent: marked}))
		entry := l.Entry("t")
		assert.True(t, entry.Last.FoundInstalled())
		assert.Zero(t, entry.Attempts)
		assert.Equal(t, marked, entry.MarkerContent())
	}
}

func TestAnInstallThatWasAskedForStaysARepeatUntilItSucceeds(t *testing.T) {
	for name, ask := range map[string]func(*Ledger){
		"change":    func(*Ledger) {},
		"reinstall": func(l *Ledger) { l.try(op.Reinstall, "", Outcome{Kind: Exited}) },
		"reset":     func(l *Ledger) { l.Correct("t", Pending, Cause{}) },
		"replaced":  (*Ledger).Reset,
		"rerun":     func(l *Ledger) { l.RecordProbe("t", NotReady.Because("down"), false, Cause{}) },
	} {
		l := installed()
		ask(l)
		l.try(op.Install, "v2", Outcome{Kind: UploadFailed})
		assert.True(t, l.Entry("t").Repeat, name)
		l.try(op.Install, "v2", Outcome{Kind: Exited})
		assert.False(t, l.Entry("t").Repeat, name)
	}
}

func TestRecoveryLooksUnderAFormerName(t *testing.T) {
	for name, c := range map[string]struct {
		traces     []Marker
		state      State
		incomplete bool
	}{
		"installed":          {[]Marker{{Task: "old"}, {Task: "old", Content: "v1"}}, Completed, false},
		"started":            {[]Marker{{Task: "old"}}, Unknown, false},
		"run under the new":  {[]Marker{{Task: "t"}, {Task: "old", Content: "v1"}}, Unknown, false},
		"its change failed":  {[]Marker{{Task: "old", Content: IncompleteContent}}, Completed, true},
		"under neither name": {nil, Pending, false},
	} {
		var l Ledger
		l.TrackTasks(tracking("t"))
		l.Recover("t", HostMarkers{Tasks: c.traces}.WithRename("old", "t"), false, Cause{})
		assert.Equal(t, c.state, l.Entry("t").State, name)
		assert.Equal(t, c.incomplete, l.Entry("t").Incomplete, name)
	}
}

func TestFormerSecretsAreKeptWithinBounds(t *testing.T) {
	l := installed()
	l.AddSecretRefs(SecretRef{ID: "rotated", Blob: "first"})
	for i := range 2 * MaxSecretRefs {
		l.AddSecretRefs(SecretRef{ID: "current", Blob: digest.Digest(fmt.Sprint("sealed again ", i%2))})
	}
	l.try(op.Update, "v1", Outcome{Kind: Exited, Outputs: "made"})
	l.try(op.Delete, "v1", Outcome{Kind: Exited})
	assert.Equal(t, []digest.Digest{"first", "made", "sealed again 1"}, l.SecretBlobs())

	for i := range 2 * MaxSecretRefs {
		l.AddSecretRefs(SecretRef{ID: fmt.Sprint(i), Blob: "many"})
	}
	assert.Len(t, l.SecretRefs, MaxSecretRefs)
}
