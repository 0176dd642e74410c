package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

// deletionsIn returns the deletions that a plan with this report would list.
func deletionsIn(report Report) []Deletion {
	var deletions []Deletion
	for _, change := range report.Changes {
		if change.Action == Delete {
			deletions = append(deletions, Deletion{Kind: change.Kind, Name: change.Name, ID: change.ID})
		}
	}
	return deletions
}

// existingKinds returns the kinds of resources that the providers have.
func (f *fixture) existingKinds() []Kind {
	var kinds []Kind
	if len(f.providers.balancers) > 0 {
		kinds = append(kinds, KindBalancer)
	}
	if len(f.recordValues()) > 0 {
		kinds = append(kinds, KindRecord)
	}
	if f.providers.ownsZone {
		kinds = append(kinds, KindZone)
	}
	return kinds
}

func TestOnlyApprovedDeletionsHappen(t *testing.T) {
	balancer := Deletion{Kind: KindBalancer, Name: "lb", ID: 1}
	sameName := Deletion{Kind: KindBalancer, Name: "lb", ID: 2}
	record := Deletion{Kind: KindRecord, Name: "web.example.com"}
	zone := Deletion{Kind: KindZone, Name: "example.com", ID: fakeZoneID}
	everything := []Kind{KindBalancer, KindRecord, KindZone}

	tests := map[string]struct {
		approved []Deletion
		wantLeft []Kind
	}{
		"nothing":                       {nil, everything},
		"all but the zone":              {[]Deletion{balancer, record}, []Kind{KindBalancer, KindZone}},
		"all but the record":            {[]Deletion{balancer, zone}, everything},
		"all but the balancer":          {[]Deletion{record, zone}, []Kind{KindBalancer}},
		"another balancer of that name": {[]Deletion{sameName, record, zone}, []Kind{KindBalancer}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.service.Record.Zone.Provider = desired.ProviderHetzner
			f.providers.ownsZone = true
			f.reconcile(ProbePassed, ProbePassed)

			f.state.Switch(Source{}, &Approval{Deletions: test.approved})
			for range 2 {
				report := f.reconcileNothing()
				require.ErrorContains(t, report.Err(), "no approved plan has listed")
				assert.Positive(t, report.Unapproved)
				assert.Equal(t, test.wantLeft, f.existingKinds())
				f.state = throughJSON(t, f.state)
			}

			// The next plan lists what is left, and its approval lets all of that go.
			forecast := throughJSON(t, f.state)
			forecast.Switch(Source{}, nil)
			listed := deletionsIn(forecast.Reconcile(&Observation{}, f.providers, true))
			f.state.Switch(Source{}, &Approval{Deletions: listed})
			require.NoError(t, f.reconcileNothing().Err())
			assert.Empty(t, f.existingKinds())
			assert.True(t, f.state.IsIdle())
		})
	}
}

func TestWhatIsGoneAlreadyNeedsNoApproval(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	clear(f.providers.balancers)
	clear(f.providers.recordSets)

	f.state.Switch(Source{}, &Approval{})
	require.NoError(t, f.reconcileNothing().Err())
	assert.True(t, f.state.IsIdle())
}

func TestAPassBeforeTheFirstSwitchDeletesNothingDiscovered(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	discovered := &Discovered{LoadBalancers: f.state.LoadBalancers}

	recovered := &State{}
	recovered.RecordApproval(f.services(), Approval{})
	recovered.Reconcile(&Observation{Discovered: discovered}, f.providers, false)
	assert.Len(t, f.providers.balancers, 1)
}

func TestAnApplyRevokesTheApprovalsThatItDoesNotRepeat(t *testing.T) {
	wantedAgain := Deletion{Kind: KindBalancer, Name: "shop-api", ID: 1}
	repeated := Deletion{Kind: KindBalancer, Name: "shop-old", ID: 2}
	added := Deletion{Kind: KindRecord, Name: "www.example.com"}

	var state State
	state.Switch(Source{Desired: "without api"}, &Approval{Deletions: []Deletion{wantedAgain, repeated}})
	state.RecordApproval(nil, Approval{Deletions: []Deletion{repeated, added}})
	assert.Equal(t, []Deletion{repeated}, state.Approval.Deletions, "a new deletion waits until the apply publishes")
}

func TestNginxPassesItsPortOnWithoutADeletion(t *testing.T) {
	f := newFixture(t)
	f.service.Record = nil
	f.service.NginxServers = []string{"s0"}
	f.service.Balancer.Provider = desired.ProviderNginx
	f.reconcile(ProbePassed, ProbePassed)

	f.service.Name = "site"
	f.service.RenamedFrom = "web"
	f.service.Balancer.Name = "new"
	f.state.Switch(Source{Desired: "renamed"}, &Approval{})
	report := f.reconcile(ProbePassed, ProbePassed)

	require.NoError(t, report.Err())
	assert.Empty(t, deletionsIn(report))
	assert.Len(t, f.providers.balancers, 1)
}
