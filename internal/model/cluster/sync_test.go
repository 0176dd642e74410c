package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/ownership"
)

func TestOnlyTheNewestSyncOfThisGenerationIsKept(t *testing.T) {
	s := State{Owner: ownership.Owner{UID: "u"}, Generation: 2}
	result := func(uid string, generation int, second int64) SyncResult {
		return SyncResult{Basis: Basis{UID: uid, Generation: generation}, Report: SyncReport{StartedAt: time.Unix(second, 0)}}
	}
	for _, r := range []SyncResult{result("u", 2, 1), result("u", 2, 3), result("u", 2, 2), result("u", 1, 4), result("destroyed", 2, 5)} {
		s.RecordSync(r)
	}
	assert.Equal(t, time.Unix(3, 0), s.LastSync.StartedAt)
}

func TestASyncKnowsWhenARunHasComeBetween(t *testing.T) {
	basis, s := Basis{Settled: 4}, State{Runs: []Run{{Number: 4}}}
	assert.True(t, basis.Undisturbed(&s))
	s.Runs = append(s.Runs, Run{Number: 5})
	assert.False(t, basis.Undisturbed(&s))
	assert.Equal(t, []bool{false, true, false, true}, []bool{basis.Touched(4, false), basis.Touched(5, false), basis.Touched(5, true), basis.Touched(6, true)})
}

func TestRepairsNeedAnApply(t *testing.T) {
	for _, c := range []struct {
		runs      []Run
		unapplied bool
	}{
		{[]Run{{Operation: Apply}, {Operation: Task}}, false},
		{[]Run{{Operation: Apply}, {Operation: Destroy, State: Succeeded}}, false},
		{[]Run{{Operation: Apply}, {Operation: Destroy, State: Failed}, {Operation: Correct}}, true},
		{[]Run{{Operation: Adopt}}, true},
		{[]Run{{Operation: Recover}, {Operation: Apply}}, false},
	} {
		assert.Equal(t, c.unapplied, (&State{Runs: c.runs}).Unapplied() != nil, c.runs)
	}
}

func TestASyncReportStaysSmallAndCountsAll(t *testing.T) {
	var all SyncReport
	for i := range 5000 {
		var part SyncReport
		part.Find(Finding{Repaired: i == 4999})
		part.Fail("the same")
		part.Note(fmt.Sprint(i))
		all.Join(part)
	}
	assert.Equal(t, SyncTotals{Drift: 5000, Repaired: 1}, all.Totals)
	assert.Equal(t, []int{100, 1, 21}, []int{len(all.Drift), len(all.Errors), len(all.Notes)})
}
