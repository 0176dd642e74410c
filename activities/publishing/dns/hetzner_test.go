package dns

import (
	"slices"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/testsuite/activitytest"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

const hetznerZone = "example.com"

// startHetznerZone has a zone that the cluster did not create.
func startHetznerZone(t *testing.T, env *activitytest.Env) standIn {
	options := hcloud.ZoneCreateOpts{Name: hetznerZone, Mode: hcloud.ZoneModePrimary}
	result, response, err := env.API.Zone.Create(t.Context(), options)
	env.Await(result.Action, response, err)
	return startWithoutHetznerZone(t, env)
}

func startWithoutHetznerZone(t *testing.T, env *activitytest.Env) standIn {
	zone := &hcloud.Zone{Name: hetznerZone}
	resolve := func(name string) []string {
		types := []hcloud.ZoneRRSetType{hcloud.ZoneRRSetTypeA, hcloud.ZoneRRSetTypeAAAA}
		rrsets, err := env.API.Zone.AllRRSetsWithOpts(t.Context(), zone, hcloud.ZoneRRSetListOpts{Name: name, Type: types})
		require.NoError(t, err)

		var addresses []string
		for _, rrset := range rrsets {
			for _, record := range rrset.Records {
				addresses = append(addresses, record.Value)
			}
		}
		slices.Sort(addresses)
		return addresses
	}
	add := func(name, recordType, value string) {
		result, response, err := env.API.Zone.CreateRRSet(t.Context(), zone, hcloud.ZoneRRSetCreateOpts{
			Name:    name,
			Type:    hcloud.ZoneRRSetType(recordType),
			Records: []hcloud.ZoneRRSetRecord{{Value: value}},
		})
		env.Await(result.Action, response, err)
	}

	return standIn{
		zone:      desired.DNSZone{Name: hetznerZone, Provider: desired.ProviderHetzner, Secret: "dns"},
		secret:    activitytest.Token,
		resolve:   resolve,
		add:       add,
		holds:     func(name string) bool { return len(resolve(name)) > 0 },
		interrupt: func() { env.Cloud.Inject(hcloudsim.Fault{Request: "GET /zones/*", Code: "server_error", Times: -1}) },
	}
}

func (f *fixture) hetznerZoneExists() bool {
	zone, _, err := f.env.API.Zone.GetByName(f.t.Context(), hetznerZone)
	require.NoError(f.t, err)
	return zone != nil
}

func changesZone(outcome publish.Outcome) bool {
	isOfZone := func(change publish.Change) bool { return change.Kind == publish.KindZone }
	return slices.ContainsFunc(outcome.Changes, isOfZone)
}

func TestAMissingHetznerZoneIsCreated(t *testing.T) {
	t.Parallel()
	f := newFixture(t, startWithoutHetznerZone)
	request := f.request("web", "192.0.2.1")

	request.DryRun = true
	assert.True(t, changesZone(f.reconcile(request)))
	assert.False(t, f.hetznerZoneExists())

	request.DryRun = false
	outcome := f.reconcile(request)
	assert.Contains(t, outcome.Changes[0].Detail, "delegate it to ")
	assert.NotEmpty(t, outcome.ID)
	assert.Equal(t, []string{"192.0.2.1"}, f.resolve("web"))
}

func TestACreationThatLostItsReplyIsStillReported(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"POST /zones", "POST /zones/*/rrsets"} {
		f := newFixture(t, startWithoutHetznerZone)
		f.env.Cloud.Inject(hcloudsim.Fault{Request: lost, DropResponse: true})
		request := f.request("www", "192.0.2.1", "2001:db8::1")
		first, err := f.try(request)
		require.Error(t, err)
		second, err := f.try(request)
		require.NoError(t, err)

		var changes []string
		for _, change := range first.Merge(second).Changes {
			changes = append(changes, string(change.Action)+" "+string(change.Kind))
		}
		assert.Equal(t, []string{"create DNS zone", "create DNS record"}, changes, lost)
	}
}

func TestASecondaryHetznerZoneIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, startWithoutHetznerZone)
	result, response, err := f.env.API.Zone.Create(t.Context(), hcloud.ZoneCreateOpts{
		Name:               hetznerZone,
		Mode:               hcloud.ZoneModeSecondary,
		PrimaryNameservers: []hcloud.ZoneCreateOptsPrimaryNameserver{{Address: "192.0.2.53"}},
	})
	f.env.Await(result.Action, response, err)

	f.assertNotServed("web", "it is a secondary zone")
	assert.Empty(t, f.reconcile(f.deletion("web")).Changes)
}

func TestWhenAHetznerZoneIsDeletedWithItsLastRecord(t *testing.T) {
	t.Parallel()
	protect := func(f *fixture) {
		options := hcloud.ZoneChangeProtectionOpts{Delete: new(true)}
		f.env.Await(f.env.API.Zone.ChangeProtection(f.t.Context(), &hcloud.Zone{Name: hetznerZone}, options))
	}

	tests := map[string]struct {
		start       func(*testing.T, *activitytest.Env) standIn
		arrange     func(*fixture)
		wantDeleted bool
	}{
		"the cluster created it":    {startWithoutHetznerZone, func(*fixture) {}, true},
		"someone else created it":   {startHetznerZone, func(*fixture) {}, false},
		"it has a record of a user": {startWithoutHetznerZone, func(f *fixture) { f.add("mail", "A", "192.0.2.9") }, false},
		"it is protected":           {startWithoutHetznerZone, protect, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, test.start)
			f.reconcile(f.request("web", "192.0.2.1"))
			test.arrange(f)
			deletion := f.deletion("web")
			deletion.LastInZone = true

			deletion.DryRun = true
			assert.Equal(t, test.wantDeleted, changesZone(f.reconcile(deletion)))
			require.True(t, f.hetznerZoneExists())

			deletion.DryRun = false
			assert.Equal(t, test.wantDeleted, changesZone(f.reconcile(deletion)))
			assert.Equal(t, test.wantDeleted, !f.hetznerZoneExists())
		})
	}
}
