package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestOnlyListedDeletionsHappen(t *testing.T) {
	balancer := Deletion{Kind: KindBalancer, Name: "lb", ID: 1}
	record := Deletion{Kind: KindRecord, Name: "web.example.com"}
	zone := Deletion{Kind: KindZone, Name: "example.com", ID: 7}
	for name, c := range map[string]struct {
		listed []Deletion
		// left says whether the balancer, the record and the zone are still there.
		left [3]bool
	}{
		"nothing":                       {nil, [3]bool{true, true, true}},
		"all but the zone":              {[]Deletion{balancer, record}, [3]bool{true, false, true}},
		"all but the record":            {[]Deletion{balancer, zone}, [3]bool{true, true, true}},
		"all but the balancer":          {[]Deletion{record, zone}, [3]bool{true, false, false}},
		"another balancer of that name": {[]Deletion{{Kind: KindBalancer, Name: "lb", ID: 2}, record, zone}, [3]bool{true, false, false}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.service.Record.Zone.Provider, s.ownsZone = desired.ProviderHetzner, true
			s.pass(ProbePassed, ProbePassed)
			left := func() [3]bool { return [3]bool{len(s.balancers) > 0, len(s.values()) > 0, s.ownsZone} }

			s.Switch(Source{}, &Approval{Deletions: c.listed})
			for range 2 {
				report := s.Reconcile(&Observation{}, s.model, false)
				require.ErrorContains(t, report.Err(), "no approved plan has listed")
				assert.Positive(t, report.Unapproved)
				assert.Equal(t, c.left, left())
				s.State = *throughJSON(t, &s.State)
			}

			// The next plan lists what is left.
			forecast := throughJSON(t, &s.State)
			forecast.Switch(Source{}, nil)
			s.Switch(Source{}, &Approval{Deletions: new(Approval).unlisted(forecast.Reconcile(&Observation{}, s.model, true).Changes)})
			require.NoError(t, s.Reconcile(&Observation{}, s.model, false).Err())
			assert.Equal(t, [3]bool{}, left())
			assert.True(t, s.IsIdle())
		})
	}
}

func TestWhatIsGoneAlreadyNeedsNoApproval(t *testing.T) {
	s := newScene(t)
	s.pass(ProbePassed, ProbePassed)
	clear(s.balancers)
	clear(s.sets)
	s.Switch(Source{}, &Approval{})
	require.NoError(t, s.Reconcile(&Observation{}, s.model, false).Err())
	assert.True(t, s.IsIdle())
}

func TestAPassBeforeTheFirstPlanDeletesNothingRecovered(t *testing.T) {
	s := newScene(t)
	s.pass(ProbePassed, ProbePassed)
	stock := &Discovered{LoadBalancers: s.LoadBalancers}
	s.State = State{}
	s.RecordApproval(desired.Services{s.service}, Approval{})
	s.Reconcile(&Observation{Discovered: stock}, s.model, false)
	assert.Len(t, s.balancers, 1)
}

func TestAnApplyWithdrawsTheApprovalsThatItDoesNotRepeat(t *testing.T) {
	wanted, dropped := Deletion{Kind: KindBalancer, Name: "shop-api", ID: 1}, Deletion{Kind: KindBalancer, Name: "shop-old", ID: 2}
	next := Deletion{Kind: KindRecord, Name: "www.example.com"}
	var s State
	s.Switch(Source{Desired: "without api"}, &Approval{Deletions: []Deletion{wanted, dropped}})
	s.RecordApproval(nil, Approval{Deletions: []Deletion{dropped, next}})
	assert.Equal(t, []Deletion{dropped}, s.Approval.Deletions, "a new deletion waits until its plan is published")
}

func TestARenamedServiceKeepsItsBalancer(t *testing.T) {
	s := newScene(t)
	s.service.Record.Mode, s.service.Health.Type = desired.RecordToBalancer, desired.HealthHeartbeat
	s.pass("", "")
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s0"}, s.now)
	s.pass("", "")
	address, old := s.values(), s.survey("", "")

	balancer, record := *s.service.Balancer, *s.service.Record
	balancer.Name, record.Name = "new", "site"
	s.service.Name, s.service.RenamedFrom, s.service.Balancer, s.service.Record = "site", "web", &balancer, &record
	s.writes = nil
	s.Prepare(desired.Services{s.service}, "", s.model)
	s.Preregister(s.survey("", ""), "site", "s0", "", s.model)
	s.Reconcile(old, s.model, false)
	assert.Empty(t, s.writes, "nothing changes until the plan is published")

	s.Switch(Source{Desired: "renamed"}, &Approval{Deletions: []Deletion{{Kind: KindRecord, Name: "web.example.com"}}})
	assert.Equal(t, "[s0]", s.pass("", ""), "its heartbeat still counts")
	assert.Equal(t, []string{"new: " + string(RenameBalancer), "site.example.com: A " + address[0] + ", ttl 60", "web.example.com: withdraw A " + address[0]}, s.writes)
	s.RecordHeartbeat(Heartbeat{Service: "web", Server: "s1"}, s.now)
	assert.Equal(t, "[s0 s1]", s.pass("", ""), "so does one under the former name")
}

func TestNginxPassesItsPortOnWithoutADeletion(t *testing.T) {
	s := newScene(t)
	s.service.Record, s.service.NginxServers, s.service.Balancer.Provider = nil, []string{"s0"}, desired.ProviderNginx
	s.pass(ProbePassed, ProbePassed)
	s.service.Name, s.service.RenamedFrom, s.service.Balancer.Name = "site", "web", "new"
	s.Switch(Source{Desired: "renamed"}, &Approval{})
	report := s.Reconcile(s.survey(ProbePassed, ProbePassed), s.model, false)
	require.NoError(t, report.Err())
	assert.Empty(t, new(Approval).unlisted(report.Changes))
	assert.Len(t, s.balancers, 1)
}
