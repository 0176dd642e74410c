package publish

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdditionsComeFirstUnlessTheBalancerIsFull(t *testing.T) {
	goal := BalancerGoal{
		Listeners: []Listener{{Port: 80, Protocol: "tcp"}},
		Backends:  []Backend{{Target: "c"}, {Target: "d"}},
	}
	actual := &BalancerConfig{
		Listeners: []Listener{{Port: 81, Protocol: "tcp"}},
		Backends:  []Backend{{Target: "a"}, {Target: "b"}},
	}
	const listenerSteps = "listen on tcp port 80; stop listening on tcp port 81; "
	assert.Equal(t, listenerSteps+"add c; add d; remove a; remove b", goal.Describe(goal.Steps(actual), actual))

	goal.MaxBackends = 3
	assert.Equal(t, listenerSteps+"add c; remove a; add d; remove b", goal.Describe(goal.Steps(actual), actual))
}

func TestRecordSteps(t *testing.T) {
	own := RecordSet{Type: "A", TTL: 60, Values: []string{"192.0.2.1"}}
	foreignCNAME := RecordSet{Type: "CNAME", Conflict: errors.New("it is someone else's")}

	tests := map[string]struct {
		candidates []Candidate
		keepEmpty  bool
		actual     []RecordSet
		want       string
		wantErr    string
	}{
		"values are sorted, unique and never unspecified": {
			candidates: []Candidate{
				{Value: "0.0.0.0"}, {Value: "192.0.2.10"}, {Value: "::"},
				{Value: "192.0.2.9"}, {Value: "2001:DB8::1"}, {Value: "192.0.2.9"},
			},
			want: "[A 192.0.2.9 192.0.2.10, ttl 60 AAAA 2001:db8::1, ttl 60]",
		},
		"a kept candidate stays, and is not added": {
			candidates: []Candidate{{Value: "192.0.2.1", Kept: true}, {Value: "192.0.2.2", Kept: true}},
			actual:     []RecordSet{own},
			want:       "[]",
		},
		"a fallback gives way to any other candidate": {
			candidates: []Candidate{{Value: "192.0.2.1", Fallback: true}, {Value: "192.0.2.2"}},
			actual:     []RecordSet{own},
			want:       "[A 192.0.2.2 (was 192.0.2.1)]",
		},
		"no candidate withdraws the record": {actual: []RecordSet{own}, want: "[withdraw A 192.0.2.1]"},
		"keep_empty keeps it":               {keepEmpty: true, actual: []RecordSet{own}, want: "[]"},
		"a foreign CNAME prevents creation": {
			candidates: []Candidate{{Value: "192.0.2.1"}},
			actual:     []RecordSet{foreignCNAME},
			want:       "[]",
			wantErr:    "its CNAME record is in the way: it is someone else's",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			goal := RecordGoal{
				Candidates: test.candidates,
				TTL:        60,
				Types:      []string{"A", "AAAA"},
				KeepEmpty:  test.keepEmpty,
			}
			steps, err := goal.Steps(test.actual)

			assert.Equal(t, test.want, fmt.Sprint(steps))
			if test.wantErr == "" {
				require.NoError(t, err)
			} else {
				require.EqualError(t, err, test.wantErr)
			}
		})
	}
}

func TestMergingTwoAttemptsAtARequest(t *testing.T) {
	created := Outcome{MayHaveWritten: true, ID: "1", Error: "timeout", Changes: []Change{{Action: Create}}}

	tests := map[string]struct{ later, want Outcome }{
		"the later one cannot read": {
			later: Outcome{Error: "down"},
			want:  Outcome{MayHaveWritten: true, ID: "1", Error: "down", Changes: []Change{{Action: Create}}},
		},
		"the later one finds what the first created": {
			later: Outcome{Found: true, ID: "1", Changes: []Change{{Action: Update}}},
			want:  Outcome{MayHaveWritten: true, ID: "1", Changes: []Change{{Action: Create}, {Action: Update}}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { assert.Equal(t, test.want, created.Merge(test.later)) })
	}
}
