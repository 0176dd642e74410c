package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func completedAs(task string) Entry {
	return Entry{Task: task, State: Completed, Version: Version{Content: "v1"}, Outputs: "outputs", Origin: Origin{Desired: "p"}}
}

func TestDifferencesFromAHostsMarkers(t *testing.T) {
	change := func(do func(*Entry)) Entry {
		entry := completedAs("db")
		do(&entry)
		return entry
	}
	for name, test := range map[string]struct {
		entry       Entry
		markers     []Marker
		renamedFrom string
		want        []Marker
	}{
		"the same":               {entry: completedAs("db"), markers: []Marker{{"db", "v1"}}},
		"gone":                   {entry: completedAs("db"), want: []Marker{{Task: "db"}}},
		"only an attempt":        {entry: completedAs("db"), markers: []Marker{{Task: "db"}}, want: []Marker{{Task: "db"}}},
		"another version":        {entry: completedAs("db"), markers: []Marker{{"db", "v2"}}, want: []Marker{{"db", "v2"}}},
		"under its former name":  {entry: completedAs("db"), markers: []Marker{{"pg", "v0"}}, renamedFrom: "pg"},
		"under a forgotten name": {entry: change(func(e *Entry) { e.Last.ID = "pg/1-n" }), markers: []Marker{{"pg", "v0"}}},
		"another task's marker":  {entry: completedAs("db"), markers: []Marker{{"os", "v9"}}, want: []Marker{{Task: "db"}}},
		"a local task":           {entry: change(func(e *Entry) { e.Last.Local = true })},
		"a pending task":         {entry: change(func(e *Entry) { e.State = Pending })},
		"an open attempt":        {entry: change(func(e *Entry) { e.Last.State = Running })},
		"a failed change":        {entry: change(func(e *Entry) { e.Incomplete = true }), markers: []Marker{{"db", IncompleteContent}}},
	} {
		l := Ledger{Entries: []Entry{test.entry}}
		assert.Equal(t, test.want, l.MarkerDifferences(HostMarkers{Tasks: test.markers}, map[string]string{"db": test.renamedFrom}), name)
	}
}

func TestARefreshNeverMakesATaskPendingOrLosesItsOutputs(t *testing.T) {
	l := Ledger{Entries: []Entry{completedAs("gone"), completedAs("other"), completedAs("half")}}
	l.RefreshFromMarkers([]Marker{{Task: "gone"}, {"other", "v2"}, {"half", IncompleteContent}}, Cause{})
	assert.Equal(t, Unknown, l.Entry("gone").State)
	assert.Equal(t, ReasonMarkerGone, l.Entry("gone").Reason)
	assert.Equal(t, Version{Content: "v2"}, l.Entry("other").Version)
	assert.True(t, l.Entry("half").Incomplete)
	for _, entry := range l.Entries {
		assert.EqualValues(t, "outputs", entry.Outputs, entry.Task)
	}
}

func TestAMarkerThatComesBackCompletesItsTask(t *testing.T) {
	l := Ledger{Entries: []Entry{completedAs("db")}}
	l.RefreshFromMarkers(l.MarkerDifferences(HostMarkers{}, nil), Cause{})
	assert.Equal(t, []Marker{{Task: "db"}}, l.MarkerDifferences(HostMarkers{}, nil), "it stays a difference, for --force to find")

	host := HostMarkers{Tasks: []Marker{{"db", "v1"}}}
	l.RefreshFromMarkers(l.MarkerDifferences(host, nil), Cause{})
	assert.Equal(t, Completed, l.Entry("db").State)
	assert.Empty(t, l.MarkerDifferences(host, nil))
}
