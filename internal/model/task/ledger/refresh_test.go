package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func completedEntry(task string) Entry {
	return Entry{
		Task:    task,
		State:   Completed,
		Version: Version{Content: "v1"},
		Outputs: "outputs",
		Origin:  Origin{Desired: "desired"},
	}
}

func TestMarkerDifferences(t *testing.T) {
	gone := []Marker{{Task: "db"}}
	for name, test := range map[string]struct {
		// edit changes the entry, which is completed at v1.
		edit        func(*Entry)
		markers     []Marker
		renamedFrom string
		want        []Marker
	}{
		"the same":              {markers: []Marker{{"db", "v1"}}},
		"gone":                  {want: gone},
		"only an attempt":       {markers: []Marker{{Task: "db"}}, want: gone},
		"another version":       {markers: []Marker{{"db", "v2"}}, want: []Marker{{"db", "v2"}}},
		"under its former name": {markers: []Marker{{"pg", "v0"}}, renamedFrom: "pg"},
		"under a name that only its last attempt shows": {
			edit:    func(e *Entry) { e.Last.ID = "pg/1-n" },
			markers: []Marker{{"pg", "v0"}},
		},
		"another task's marker": {markers: []Marker{{"os", "v9"}}, want: gone},
		"a local task":          {edit: func(e *Entry) { e.Last.Local = true }},
		"a pending task":        {edit: func(e *Entry) { e.State = Pending }},
		"an open attempt":       {edit: func(e *Entry) { e.Last.State = Running }},
		"a failed change": {
			edit:    func(e *Entry) { e.Incomplete = true },
			markers: []Marker{{"db", IncompleteContent}},
		},
	} {
		l := Ledger{Entries: []Entry{completedEntry("db")}}
		if test.edit != nil {
			test.edit(l.Find("db"))
		}
		got := l.MarkerDifferences(HostMarkers{Tasks: test.markers}, map[string]string{"db": test.renamedFrom})
		assert.Equal(t, test.want, got, name)
	}
}

func TestARefreshNeverMakesATaskPendingOrLosesItsOutputs(t *testing.T) {
	l := Ledger{Entries: []Entry{completedEntry("gone"), completedEntry("other"), completedEntry("half")}}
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
	l := Ledger{Entries: []Entry{completedEntry("db")}}
	empty := HostMarkers{}
	l.RefreshFromMarkers(l.MarkerDifferences(empty, nil), Cause{})
	assert.Equal(t, []Marker{{Task: "db"}}, l.MarkerDifferences(empty, nil), "it stays a difference, for --force to find")

	restored := HostMarkers{Tasks: []Marker{{"db", "v1"}}}
	l.RefreshFromMarkers(l.MarkerDifferences(restored, nil), Cause{})
	assert.Equal(t, Completed, l.Entry("db").State)
	assert.Empty(t, l.MarkerDifferences(restored, nil))
}
