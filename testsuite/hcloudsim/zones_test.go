package hcloudsim

import (
	"fmt"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func records(values ...string) (list []hcloud.ZoneRRSetRecord) {
	for _, value := range values {
		list = append(list, hcloud.ZoneRRSetRecord{Value: value})
	}
	return list
}

func TestZones(t *testing.T) { exerciseZones(newFixture(t, Options{})) }

func exerciseZones(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Zone
	for _, name := range []string{"shop.example.com", "Example.com", "co.uk"} {
		r.refused("invalid_input", errorOf(api.Create(ctx, hcloud.ZoneCreateOpts{Name: name, Mode: "primary"})))
	}
	options := hcloud.ZoneCreateOpts{Name: "example.com", Mode: "primary"}
	for i := range 120 {
		options.RRSets = append(options.RRSets, hcloud.ZoneCreateOptsRRSet{
			Name:    fmt.Sprint("host", i),
			Type:    "A",
			Records: records("127.0.0.1"),
		})
	}
	r.wait(must(api.Create(ctx, options)).Action)
	z := &hcloud.Zone{Name: "example.com"}
	must(api.Update(ctx, z, hcloud.ZoneUpdateOpts{Labels: relabel()}))
	r.succeeds(api.ChangeTTL(ctx, z, hcloud.ZoneChangeTTLOpts{TTL: 600}))
	assert.Equal(t, 600, noErr(api.AllWithOpts(ctx, hcloud.ZoneListOpts{ListOpts: relabelled()}))[0].TTL)
	assert.Len(t, must(api.ListRRSets(ctx, z, hcloud.ZoneRRSetListOpts{ListOpts: hcloud.ListOpts{PerPage: 500}})), 100)
	assert.Len(t, noErr(api.AllRRSets(ctx, z)), 122)

	create := func(
		name string, recordType hcloud.ZoneRRSetType, values ...string,
	) (hcloud.ZoneRRSetCreateResult, *hcloud.Response, error) {
		return api.CreateRRSet(ctx, z, hcloud.ZoneRRSetCreateOpts{
			Name:    name,
			Type:    recordType,
			TTL:     new(60),
			Records: records(values...),
		})
	}
	r.refused("invalid_input", errorOf(create("www.example.com", "A", "127.0.0.1")))
	r.refused("invalid_input", errorOf(create("www", "A", "::1")))
	r.refused("invalid_input", errorOf(create("www", "A", "127.0.0.1", "127.0.0.1")))
	r.refused("invalid_input", errorOf(create("www", "TXT", "bare")))
	r.refused("uniqueness_error", errorOf(create("host1", "A", "127.0.0.2")))
	created := must(create("@", "A", "127.0.0.1"))
	r.wait(created.Action)
	set := must(api.UpdateRRSet(ctx, created.RRSet, hcloud.ZoneRRSetUpdateOpts{Labels: relabel()}))
	r.refused("invalid_input", errorOf(api.AddRRSetRecords(ctx, set, hcloud.ZoneRRSetAddRecordsOpts{
		Records: records("127.0.0.2"),
		TTL:     new(61),
	})))
	r.succeeds(api.SetRRSetRecords(ctx, set, hcloud.ZoneRRSetSetRecordsOpts{Records: records("127.0.0.2")}))
	r.succeeds(api.AddRRSetRecords(ctx, set, hcloud.ZoneRRSetAddRecordsOpts{Records: records("127.0.0.3")}))
	r.succeeds(api.UpdateRRSetRecords(ctx, set, hcloud.ZoneRRSetUpdateRecordsOpts{
		Records: []hcloud.ZoneRRSetRecord{{Value: "127.0.0.3", Comment: "new"}},
	}))
	r.succeeds(api.ChangeRRSetTTL(ctx, set, hcloud.ZoneRRSetChangeTTLOpts{}))
	set = must(api.GetRRSetByNameAndType(ctx, z, "@", "A"))
	assert.ElementsMatch(t, []hcloud.ZoneRRSetRecord{{Value: "127.0.0.2"}, {Value: "127.0.0.3", Comment: "new"}},
		set.Records)
	assert.Nil(t, set.TTL)
	assert.Equal(t, relabel(), set.Labels)

	r.succeeds(api.ChangeRRSetProtection(ctx, set, hcloud.ZoneRRSetChangeProtectionOpts{Change: new(true)}))
	r.refused("protected", errorOf(api.DeleteRRSet(ctx, set)))
	r.succeeds(api.ChangeRRSetProtection(ctx, set, hcloud.ZoneRRSetChangeProtectionOpts{Change: new(false)}))
	r.succeeds(api.RemoveRRSetRecords(ctx, set, hcloud.ZoneRRSetRemoveRecordsOpts{Records: set.Records}))
	r.refused("not_found", errorOf(api.SetRRSetRecords(ctx, set, hcloud.ZoneRRSetSetRecordsOpts{Records: set.Records})))
	r.succeeds(api.AddRRSetRecords(ctx, set, hcloud.ZoneRRSetAddRecordsOpts{Records: set.Records}))
	r.cloud.Inject(Fault{Request: "DELETE /zones/*/rrsets/*/*", FailAction: "delete_rrset"})
	require.Error(t, r.Action.WaitFor(ctx, must(api.DeleteRRSet(ctx, set)).Action))
	r.wait(must(api.DeleteRRSet(ctx, set)).Action)
	assert.Nil(t, must(api.GetRRSetByNameAndType(ctx, z, "@", "A")))

	r.succeeds(api.ChangeProtection(ctx, z, hcloud.ZoneChangeProtectionOpts{Delete: new(false)}))
	r.wait(must(api.Delete(ctx, z)).Action)
	assert.Nil(t, must(api.Get(ctx, z.Name)))

	secondary := hcloud.ZoneCreateOpts{
		Name:               z.Name,
		Mode:               "secondary",
		PrimaryNameservers: []hcloud.ZoneCreateOptsPrimaryNameserver{{Address: "127.0.0.1"}},
	}
	r.wait(must(api.Create(ctx, secondary)).Action)
	r.refused("incorrect_zone_mode", errorOf(create("www", "A", "127.0.0.1")))
}
