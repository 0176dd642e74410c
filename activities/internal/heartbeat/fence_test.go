package heartbeat

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAnswerFromBeforeASuspensionIsNotTrusted(t *testing.T) {
	type answer struct {
		takes time.Duration
		err   error
	}
	timedOut := errors.New("the activity has timed out")
	slowYes := answer{takes: time.Minute}
	tests := map[string]struct {
		answers []answer
		want    error
	}{
		"a prompt yes is enough":            {answers: []answer{{takes: time.Millisecond}}},
		"a no is final":                     {answers: []answer{{takes: time.Minute, err: timedOut}}, want: timedOut},
		"the work was lost during the wait": {answers: []answer{slowYes, {err: timedOut}}, want: timedOut},
		"the work was kept during the wait": {answers: []answer{slowYes, {}}},
		"a slow Temporal blocks no write":   {answers: []answer{slowYes, slowYes, slowYes}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var clock time.Time
			asked := 0
			err := askUntilFresh(func() time.Time { return clock }, func() error {
				next := test.answers[asked]
				asked++
				clock = clock.Add(next.takes)
				return next.err
			})

			assert.Equal(t, test.want, err)
			assert.Equal(t, len(test.answers), asked)
		})
	}
}
