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
		return SyncResult{
			Basis:  SyncBasis{UID: uid, Generation: generation},
			Report: SyncReport{StartedAt: time.Unix(second, 0)},
		}
	}

	s.RecordSync(result("u", 2, 1))
	s.RecordSync(result("u", 2, 3))
	s.RecordSync(result("u", 2, 2))
	s.RecordSync(result("u", 1, 4))
	s.RecordSync(result("destroyed", 2, 5))

	assert.Equal(t, time.Unix(3, 0), s.LastSync.StartedAt)
}

func TestASyncKnowsWhenARunHasComeBetween(t *testing.T) {
	basis := SyncBasis{LastEndedRun: 4}
	s := State{Runs: []Run{{Number: 4}}}
	assert.True(t, basis.NoRunSince(&s))
	s.Runs = append(s.Runs, Run{Number: 5})
	assert.False(t, basis.NoRunSince(&s))

	assert.False(t, basis.MayHaveChangedServer(4, false))
	assert.True(t, basis.MayHaveChangedServer(5, false))
	assert.False(t, basis.MayHaveChangedServer(5, true), "the only new run has left the server out")
	assert.True(t, basis.MayHaveChangedServer(6, true), "the run before it may not have")
}

func TestRepairsNeedAnApply(t *testing.T) {
	for _, c := range []struct {
		runs      []Run
		unapplied bool
	}{
		{[]Run{{Operation: Apply}, {Operation: Task}}, false},
		{[]Run{{Operation: Apply}, {Operation: Destroy, State: Succeeded}}, false},
		{[]Run{{Operation: Apply}, {Operation: Destroy, State: Failed}, {Operation: CorrectLedger}}, true},
		{[]Run{{Operation: Adopt}}, true},
		{[]Run{{Operation: Recover}, {Operation: Apply}}, false},
	} {
		assert.Equal(t, c.unapplied, (&State{Runs: c.runs}).RunAwaitingApply() != nil, c.runs)
	}
}

func TestASyncReportStaysSmallAndCountsAll(t *testing.T) {
	var all SyncReport
	for i := range 5000 {
		var part SyncReport
		part.AddFindings(Finding{Repaired: i == 4999})
		part.AddErrors("the same")
		part.AddNotes(fmt.Sprint(i))
		all.Merge(part)
	}
	assert.Equal(t, SyncTotals{Drift: 5000, Repaired: 1}, all.Totals)
	assert.Equal(t, []int{100, 1, 21}, []int{len(all.Drift), len(all.Errors), len(all.Notes)})
}
