package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAnAnswerDoes(t *testing.T) {
	// Each row has the state after ready, ready with confirm, not ready, unsure, and no probe.
	for name, c := range map[string]struct {
		entry Entry
		after [5]State
	}{
		"completed":    {Entry{State: Completed}, [5]State{Completed, Completed, Unknown, Unknown, Completed}},
		"unknown":      {Entry{State: Unknown}, [5]State{Completed, Completed, Unknown, Unknown, Unknown}},
		"failed":       {Entry{State: Failed}, [5]State{Failed, Completed, Failed, Failed, Failed}},
		"pending":      {Entry{State: Pending}, [5]State{Pending, Completed, Pending, Pending, Pending}},
		"blocked":      {Entry{State: Blocked}, [5]State{Blocked, Completed, Blocked, Blocked, Blocked}},
		"installing":   {Entry{State: Running, Last: Attempt{State: Running}}, [5]State{Running, Running, Running, Running, Running}},
		"restarting":   {Entry{State: Completed, Last: Attempt{State: Running}}, [5]State{Completed, Completed, Completed, Completed, Completed}},
		"outcome open": {Entry{State: Unknown, Last: Attempt{State: Unknown}}, [5]State{Unknown, Unknown, Unknown, Unknown, Unknown}},
		"dropped":      {Entry{State: Completed, Dropped: true}, [5]State{Completed, Completed, Completed, Completed, Completed}},
	} {
		for i, readiness := range []Readiness{Ready, Ready, NotReady, ReadinessUnknown, ""} {
			c.entry.Task, c.entry.Origin.Desired = "db", "plan"
			l := Ledger{Entries: []Entry{c.entry}}
			for range 2 {
				l.RecordProbe("db", readiness.Because("why"), i > 0, Cause{})
			}
			assert.Equal(t, c.after[i], l.Entry("db").State, "%s, %d", name, i)
			assert.Equal(t, c.after[i] != c.entry.State, len(l.Events) == 1, "%s, %d", name, i)
		}
	}
}

func TestDoubtForgetsNothing(t *testing.T) {
	installed := Entry{Task: "db", State: Completed, Attempts: 1, Version: Version{Content: "old", Inputs: "hash"}, Outputs: "dsn", Origin: Origin{Desired: "plan", Content: "new"}}
	l, cause := Ledger{Entries: []Entry{installed}}, Cause{RequestedBy: SystemActor, Source: FromSync}
	l.RecordProbe("db", NotReady.Because("down"), false, cause)
	assert.Equal(t, "down", l.Entry("db").Reason)
	l.RecordProbe("db", Ready.Because("up"), false, cause)
	installed.RequestedBy, installed.Source = SystemActor, FromSync
	assert.Equal(t, installed, l.Entry("db"))
	assert.Equal(t, []Event{
		{Seq: 1, Cause: cause, Kind: "sync-unknown", Task: "db", Detail: "down"}, {Seq: 2, Cause: cause, Kind: "sync-confirmed", Task: "db", Detail: "was unknown; up"},
	}, l.Events)

	l.Find("db").State = Failed
	l.RecordProbe("db", Ready.Because("up"), true, cause)
	assert.Equal(t, Version{Content: "new"}, l.Entry("db").Version, "what never was completed is taken to be as listed")
}
