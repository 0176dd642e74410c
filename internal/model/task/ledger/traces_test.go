package ledger

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/op"
)

func TestRecover(t *testing.T) {
	done, started := HostMarkers{Tasks: []Marker{{Task: "a-b"}, {Task: "a_b", Content: "c"}}}, HostMarkers{Tasks: []Marker{{Task: "a-b"}}}
	for name, test := range map[string]struct {
		before     Entry
		traces     HostMarkers
		mayHaveRun bool
		want       State
	}{
		"marker": {traces: done, want: Completed},
		"marker after an attempt whose end was never read": {before: Entry{State: Unknown, Last: Attempt{Number: 1, State: Unknown}}, traces: done, want: Completed},
		"attempt":                       {traces: started, want: Unknown},
		"no trace":                      {want: Pending},
		"no way to tell":                {mayHaveRun: true, want: Unknown},
		"known to have failed":          {before: Entry{State: Failed}, traces: started, want: Failed},
		"completed in older state only": {before: Entry{State: Completed}, want: Unknown},
		"completed on the worker":       {before: Entry{State: Completed, Last: Attempt{Local: true}}, mayHaveRun: true, want: Completed},
	} {
		test.before.Task, test.before.State = "a-b", cmp.Or(test.before.State, Pending)
		l := Ledger{Entries: []Entry{test.before}}
		l.Recover("a-b", test.traces, test.mayHaveRun, Cause{})
		assert.Equal(t, test.want, l.Entries[0].State, name)
		assert.False(t, l.Entries[0].HasOpenAttempt(), name)
	}
}

func TestRecoverTakesWhatTheHostWasGiven(t *testing.T) {
	host := HostMarkers{
		Tasks:  []Marker{{Task: "a", Content: "c"}},
		Inputs: []MarkerInputs{{Task: "a", AttemptID: "a/2-new", Inputs: "host", Facts: ".Task=1"}},
	}
	for name, test := range map[string]struct {
		last        Attempt
		recovered   string
		keepsOutput bool
	}{
		"the ledger's own attempt":      {last: Attempt{Number: 2, ID: "a/2-new"}, keepsOutput: true},
		"a restart has followed it":     {last: Attempt{Number: 3, ID: "a/3-later", Operation: op.Restart}, keepsOutput: true},
		"recovered before":              {recovered: "a/2-new", keepsOutput: true},
		"an attempt after the backup":   {last: Attempt{Number: 1, ID: "a/1-old", Operation: op.Install}},
		"an attempt of another state's": {last: Attempt{Number: 3, ID: "a/3-old", Operation: op.Update, State: Completed}},
	} {
		version := Version{Content: "c", Inputs: "ledger", RecoveredFrom: test.recovered}
		l := Ledger{Entries: []Entry{{Task: "a", State: Completed, Last: test.last, Version: version, Outputs: "o"}}}
		l.Recover("a", host, false, Cause{})
		assert.Equal(t, Version{Content: "c", Inputs: "host", Facts: ".Task=1", RecoveredFrom: "a/2-new"}, l.Entries[0].Version, name)
		assert.Equal(t, test.keepsOutput, l.Entries[0].Outputs != "", name)
	}
}

func TestMissesLastChange(t *testing.T) {
	host := HostMarkers{Tasks: []Marker{{Task: "a", Content: "c"}}, Inputs: []MarkerInputs{{Task: "a", AttemptID: "a/1-x"}}}
	update := Attempt{ID: "a/2-y", Operation: op.Update, State: Completed, ExitCode: new(0)}
	entry := Entry{Task: "a", State: Completed, Last: update, Version: Version{Content: "c", Inputs: "i"}}
	assert.True(t, host.MissesLastChange(entry))
	assert.False(t, HostMarkers{Tasks: host.Tasks}.MissesLastChange(entry), "the marker has no fingerprint")
	for name, change := range map[string]func(*Entry){
		"the same attempt":    func(e *Entry) { e.Last.ID = "a/1-x" },
		"recovered since":     func(e *Entry) { e.RecoveredFrom = "a/1-x" },
		"a restart":           func(e *Entry) { e.Last.Operation = op.Restart },
		"found installed":     func(e *Entry) { e.Last.ExitCode = nil },
		"nothing but content": func(e *Entry) { e.Inputs = "" },
	} {
		other := entry
		change(&other)
		assert.False(t, host.MissesLastChange(other), name)
	}
}
