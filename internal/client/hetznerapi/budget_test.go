package hetznerapi

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheBudgetLeavesAReserve(t *testing.T) {
	now := time.Unix(1000, 0)
	told := func(remaining string) *budget {
		b := newBudget()
		require.Zero(t, b.spend(now), "nothing is known before the first reply")
		b.settle(http.Header{"Ratelimit-Limit": {"3600"}, "Ratelimit-Remaining": {remaining}}, now)
		return b
	}

	b, sent := told("400"), 0
	for ; b.spend(now) == 0; sent++ {
		require.Less(t, sent, 400)
	}
	assert.Equal(t, 40, sent, "requests in flight count, and 360 stay")
	assert.Zero(t, b.spend(now.Add(time.Second)), "what refills can be spent")

	b, sent = told("100"), 0
	for second := range 60 {
		for b.spend(now.Add(time.Duration(second+1)*time.Second)) == 0 {
			sent++
		}
	}
	assert.Equal(t, 30, sent, "within the reserve it goes on, at half the refill")
}
