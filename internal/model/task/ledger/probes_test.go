package ledger

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAProbeDoesToEachState(t *testing.T) {
	probes := []struct {
		readiness Readiness
		confirm   bool
	}{{Ready, false}, {Ready, true}, {NotReady, true}, {ReadinessUnknown, true}, {"", true}}
	always := func(state State) []State { return slices.Repeat([]State{state}, len(probes)) }

	for name, test := range map[string]struct {
		entry Entry
		// want has the state after each of the probes.
		want []State
	}{
		"completed":      {Entry{State: Completed}, []State{Completed, Completed, Unknown, Unknown, Completed}},
		"unknown":        {Entry{State: Unknown}, []State{Completed, Completed, Unknown, Unknown, Unknown}},
		"failed":         {Entry{State: Failed}, []State{Failed, Completed, Failed, Failed, Failed}},
		"pending":        {Entry{State: Pending}, []State{Pending, Completed, Pending, Pending, Pending}},
		"blocked":        {Entry{State: Blocked}, []State{Blocked, Completed, Blocked, Blocked, Blocked}},
		"installing":     {Entry{State: Running, Last: Attempt{State: Running}}, always(Running)},
		"restarting":     {Entry{State: Completed, Last: Attempt{State: Running}}, always(Completed)},
		"outcome unread": {Entry{State: Unknown, Last: Attempt{State: Unknown}}, always(Unknown)},
		"dropped":        {Entry{State: Completed, Dropped: true}, always(Completed)},
	} {
		test.entry.Task = "db"
		test.entry.Origin.Desired = "desired"
		for i, probe := range probes {
			l := Ledger{Entries: []Entry{test.entry}}
			// The second result must log nothing more.
			for range 2 {
				l.RecordProbe("db", probe.readiness.Because("why"), probe.confirm, Cause{})
			}

			assert.Equal(t, test.want[i], l.Entry("db").State, "%s, %+v", name, probe)
			wantEvents := 0
			if test.want[i] != test.entry.State {
				wantEvents = 1
			}
			assert.Len(t, l.Events, wantEvents, "%s, %+v", name, probe)
		}
	}
}

func TestATaskThatBecomesUnknownKeepsItsVersionAndOutputs(t *testing.T) {
	installed := Entry{
		Task:        "db",
		State:       Completed,
		Attempts:    1,
		RequestedBy: SystemActor,
		Source:      FromSync,
		Version:     Version{Content: "old", Inputs: "hash"},
		Outputs:     "dsn",
		Origin:      Origin{Desired: "desired", Content: "new"},
	}
	l := Ledger{Entries: []Entry{installed}}
	cause := Cause{RequestedBy: SystemActor, Source: FromSync}

	l.RecordProbe("db", NotReady.Because("down"), false, cause)
	assert.Equal(t, "down", l.Entry("db").Reason)
	l.RecordProbe("db", Ready.Because("up"), false, cause)
	assert.Equal(t, installed, l.Entry("db"))
	assert.Equal(t, []Event{
		{Seq: 1, Cause: cause, Kind: "sync-unknown", Task: "db", Detail: "down"},
		{Seq: 2, Cause: cause, Kind: "sync-confirmed", Task: "db", Detail: "was unknown; up"},
	}, l.Events)

	l.Find("db").State = Failed
	l.RecordProbe("db", Ready.Because("up"), true, cause)
	assert.Equal(t, Version{Content: "new"}, l.Entry("db").Version, "a task that never completed gets the spec's version")
}
