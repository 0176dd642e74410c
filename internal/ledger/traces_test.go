package ledger

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRecover(t *testing.T) {
	done, started := Traces{Tasks: []Trace{{Task: "a-b"}, {Task: "a_b", Content: "c"}}}, Traces{Tasks: []Trace{{Task: "a-b"}}}
	for name, test := range map[string]struct {
		before     Entry
		traces     Traces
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
		assert.False(t, l.Entries[0].Open(), name)
	}
}
