package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func completedAs(task string) Entry {
	return Entry{Task: task, State: Completed, Version: Version{Content: "v1"}, Outputs: "outputs", Origin: Origin{Plan: "p"}}
}

func TestDifferencesFromAHostsMarkers(t *testing.T) {
	change := func(do func(*Entry)) Entry {
		entry := completedAs("db")
		do(&entry)
		return entry
	}
	for name, test := range map[string]struct {
		entry       Entry
		markers     []Trace
		renamedFrom string
		want        []Trace
	}{
		"the same":               {entry: completedAs("db"), markers: []Trace{{"db", "v1"}}},
		"gone":                   {entry: completedAs("db"), want: []Trace{{Task: "db"}}},
		"only an attempt":        {entry: completedAs("db"), markers: []Trace{{Task: "db"}}, want: []Trace{{Task: "db"}}},
		"another version":        {entry: completedAs("db"), markers: []Trace{{"db", "v2"}}, want: []Trace{{"db", "v2"}}},
		"under its former name":  {entry: completedAs("db"), markers: []Trace{{"pg", "v0"}}, renamedFrom: "pg"},
		"under a forgotten name": {entry: change(func(e *Entry) { e.Last.ID = "pg/1-n" }), markers: []Trace{{"pg", "v0"}}},
		"another task's marker":  {entry: completedAs("db"), markers: []Trace{{"os", "v9"}}, want: []Trace{{Task: "db"}}},
		"a local task":           {entry: change(func(e *Entry) { e.Last.Local = true })},
		"a pending task":         {entry: change(func(e *Entry) { e.State = Pending })},
		"an open attempt":        {entry: change(func(e *Entry) { e.Last.State = Running })},
		"a failed change":        {entry: change(func(e *Entry) { e.Incomplete = true }), markers: []Trace{{"db", IncompleteContent}}},
	} {
		l := Ledger{Entries: []Entry{test.entry}}
		assert.Equal(t, test.want, l.Differences(Traces{Tasks: test.markers}, map[string]string{"db": test.renamedFrom}), name)
	}
}

func TestARefreshNeverMakesATaskPendingOrLosesItsOutputs(t *testing.T) {
	l := Ledger{Entries: []Entry{completedAs("gone"), completedAs("other"), completedAs("half")}}
	l.Refresh([]Trace{{Task: "gone"}, {"other", "v2"}, {"half", IncompleteContent}}, Cause{})
	assert.Equal(t, Unknown, l.Entry("gone").State)
	assert.Equal(t, MarkerGone, l.Entry("gone").Reason)
	assert.Equal(t, Version{Content: "v2"}, l.Entry("other").Version)
	assert.True(t, l.Entry("half").Incomplete)
	for _, entry := range l.Entries {
		assert.EqualValues(t, "outputs", entry.Outputs, entry.Task)
	}
}

func TestAMarkerThatComesBackCompletesItsTask(t *testing.T) {
	l := Ledger{Entries: []Entry{completedAs("db")}}
	l.Refresh(l.Differences(Traces{}, nil), Cause{})
	assert.Equal(t, []Trace{{Task: "db"}}, l.Differences(Traces{}, nil), "it stays a difference, for --force to find")

	host := Traces{Tasks: []Trace{{"db", "v1"}}}
	l.Refresh(l.Differences(host, nil), Cause{})
	assert.Equal(t, Completed, l.Entry("db").State)
	assert.Empty(t, l.Differences(host, nil))
}
