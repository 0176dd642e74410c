package ledger

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/op"
)

func TestRecover(t *testing.T) {
	completed := HostMarkers{Tasks: []Marker{{Task: "a-b"}, {Task: "a_b", Content: "c"}}}
	started := HostMarkers{Tasks: []Marker{{Task: "a-b"}}}
	for name, test := range map[string]struct {
		before     Entry
		host       HostMarkers
		mayHaveRun bool
		want       State
	}{
		"a completion marker": {host: completed, want: Completed},
		"a completion marker after an attempt whose end was never read": {
			before: Entry{State: Unknown, Last: Attempt{Number: 1, State: Unknown}},
			host:   completed,
			want:   Completed,
		},
		"only an attempt":              {host: started, want: Unknown},
		"nothing on the host":          {want: Pending},
		"no way to tell":               {mayHaveRun: true, want: Unknown},
		"known to have failed":         {before: Entry{State: Failed}, host: started, want: Failed},
		"completed only in the ledger": {before: Entry{State: Completed}, want: Unknown},
		"completed on the worker": {
			before:     Entry{State: Completed, Last: Attempt{Local: true}},
			mayHaveRun: true,
			want:       Completed,
		},
	} {
		test.before.Task = "a-b"
		test.before.State = cmp.Or(test.before.State, Pending)
		l := Ledger{Entries: []Entry{test.before}}

		l.Recover("a-b", test.host, test.mayHaveRun, Cause{})
		assert.Equal(t, test.want, l.Entries[0].State, name)
		assert.False(t, l.Entries[0].HasOpenAttempt(), name)
	}
}

func TestRecoverLooksUnderAFormerName(t *testing.T) {
	for name, test := range map[string]struct {
		markers    []Marker
		state      State
		incomplete bool
	}{
		"installed":                  {[]Marker{{Task: "old"}, {Task: "old", Content: "v1"}}, Completed, false},
		"started":                    {[]Marker{{Task: "old"}}, Unknown, false},
		"started under the new name": {[]Marker{{Task: "t"}, {Task: "old", Content: "v1"}}, Unknown, false},
		"its change failed":          {[]Marker{{Task: "old", Content: IncompleteContent}}, Completed, true},
		"under neither name":         {nil, Pending, false},
	} {
		l := newLedger("t")
		l.Recover("t", HostMarkers{Tasks: test.markers}.WithRename("old", "t"), false, Cause{})
		assert.Equal(t, test.state, l.Entry("t").State, name)
		assert.Equal(t, test.incomplete, l.Entry("t").Incomplete, name)
	}
}

func TestRecoverTakesTheHostsInputsAndKeepsOnlyOutputsOfAKnownAttempt(t *testing.T) {
	host := HostMarkers{
		Tasks:  []Marker{{Task: "a", Content: "c"}},
		Inputs: []MarkerInputs{{Task: "a", AttemptID: "a/2-new", Inputs: "host", Facts: ".Task=1"}},
	}
	for name, test := range map[string]struct {
		last          Attempt
		recoveredFrom string
		keepsOutputs  bool
	}{
		"the ledger's own attempt":    {last: Attempt{Number: 2, ID: "a/2-new"}, keepsOutputs: true},
		"a restart has followed it":   {last: Attempt{Number: 3, ID: "a/3-x", Operation: op.Restart}, keepsOutputs: true},
		"recovered before":            {recoveredFrom: "a/2-new", keepsOutputs: true},
		"an attempt after the backup": {last: Attempt{Number: 1, ID: "a/1-old", Operation: op.Install}},
		"an attempt by another copy of the state": {
			last: Attempt{Number: 3, ID: "a/3-old", Operation: op.Update, State: Completed},
		},
	} {
		version := Version{Content: "c", Inputs: "ledger", RecoveredFrom: test.recoveredFrom}
		l := Ledger{Entries: []Entry{{Task: "a", State: Completed, Last: test.last, Version: version, Outputs: "o"}}}

		l.Recover("a", host, false, Cause{})
		want := Version{Content: "c", Inputs: "host", Facts: ".Task=1", RecoveredFrom: "a/2-new"}
		assert.Equal(t, want, l.Entries[0].Version, name)
		assert.Equal(t, test.keepsOutputs, l.Entries[0].Outputs != "", name)
	}
}

func TestMissesLastChange(t *testing.T) {
	host := HostMarkers{
		Tasks:  []Marker{{Task: "a", Content: "c"}},
		Inputs: []MarkerInputs{{Task: "a", AttemptID: "a/1-x"}},
	}
	entry := Entry{
		Task:    "a",
		State:   Completed,
		Last:    Attempt{ID: "a/2-y", Operation: op.Update, State: Completed, ExitCode: new(0)},
		Version: Version{Content: "c", Inputs: "i"},
	}
	assert.True(t, host.MissesLastChange(entry))
	assert.False(t, HostMarkers{Tasks: host.Tasks}.MissesLastChange(entry), "the marker has no fingerprint")

	for name, edit := range map[string]func(*Entry){
		"the same attempt":    func(e *Entry) { e.Last.ID = "a/1-x" },
		"recovered since":     func(e *Entry) { e.RecoveredFrom = "a/1-x" },
		"a restart":           func(e *Entry) { e.Last.Operation = op.Restart },
		"found installed":     func(e *Entry) { e.Last.ExitCode = nil },
		"nothing but content": func(e *Entry) { e.Inputs = "" },
	} {
		other := entry
		edit(&other)
		assert.False(t, host.MissesLastChange(other), name)
	}
}
