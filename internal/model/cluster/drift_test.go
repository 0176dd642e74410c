package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func offline(server string) Finding { return Finding{Kind: ServerDrift, Subject: server} }

func synced(cleared []Finding, findings ...Finding) SyncResult {
	result := SyncResult{DriftUpdate: &DriftUpdate{EmitsEvents: true, Cleared: cleared}}
	result.Report.AddFindings(findings...)
	return result
}

func TestDriftStaysOpenUntilItIsSeenToBeGone(t *testing.T) {
	var s State
	a := []Finding{offline("a")}
	found, _ := s.RecordSync(synced(nil, a...))
	assert.Equal(t, a, found)

	// These syncs see it again, cannot look at it, and see it again.
	for _, result := range []SyncResult{synced(nil, a...), synced(nil), synced(nil, a...)} {
		found, cleared := s.RecordSync(result)
		assert.Empty(t, append(found, cleared...))
	}

	withErrors := synced(a)
	withErrors.Report.AddErrors("another provider is down")
	_, cleared := s.RecordSync(withErrors)
	assert.Equal(t, a, cleared)
	_, cleared = s.RecordSync(withErrors)
	assert.Empty(t, cleared)
}

func TestRepairedDriftIsCleared(t *testing.T) {
	var s State
	open := Finding{Kind: HetznerDrift, Subject: "server a"}
	repaired := Finding{Kind: HetznerDrift, Subject: "server a", Repaired: true}
	s.RecordSync(synced(nil, open))
	_, cleared := s.RecordSync(synced(nil, repaired, open))
	assert.Empty(t, cleared, "part of it is left")
	_, cleared = s.RecordSync(synced(nil, repaired))
	assert.Equal(t, []Finding{open}, cleared)
}

func TestASupersededSyncFindsNoDrift(t *testing.T) {
	s := State{Generation: 1}
	found, _ := s.RecordSync(synced(nil, offline("a")))
	assert.Empty(t, found)
	assert.Empty(t, s.OpenFindings())
}

func TestEveryFindingThatHasHadAnEventStaysOpen(t *testing.T) {
	var s State
	var emitted []Finding
	for sync := range 10 {
		var findings []Finding
		for i := range 2 * maxFindings {
			findings = append(findings, offline(fmt.Sprint(sync, "-", i)))
		}
		found, _ := s.RecordSync(synced(nil, findings...))
		emitted = append(emitted, found...)
	}
	assert.Len(t, emitted, maxOpenDrift)
	assert.Equal(t, emitted, s.OpenFindings())
}

func TestDriftOfWhatIsGoneIsOrphaned(t *testing.T) {
	task := Finding{Kind: TaskDrift, Subject: "b/app"}
	firewall := Finding{Kind: HetznerDrift, Subject: "firewall f"}
	// A state from before OpenDrift existed has only the last report.
	s := State{Roster: []Member{{Name: "a"}}, LastSync: &SyncReport{Drift: []Finding{offline("a"), task, firewall}}}
	assert.Equal(t, []Finding{task}, s.OrphanedDrift())
	s.CloseDrift(s.OrphanedDrift())
	assert.Empty(t, s.OrphanedDrift())
	s.Destroyed = true
	assert.Equal(t, []Finding{offline("a"), firewall}, s.OrphanedDrift())
}
