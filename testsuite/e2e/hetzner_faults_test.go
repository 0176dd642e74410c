package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// never is a delay, in milliseconds, that outlasts any client.
const never = 600_000

// injectEverywhere makes the next call of every sort go wrong once.
func injectEverywhere(cloud *hcloudsim.Cloud, fault hcloudsim.Fault, methods ...string) {
	kinds := []string{
		"servers", "ssh_keys", "networks", "firewalls", "placement_groups", "volumes", "floating_ips", "images",
		"actions", "server_types", "locations", "pricing",
	}
	for _, method := range methods {
		for _, kind := range kinds {
			for _, rest := range []string{"", "/*", "/*/actions/*"} {
				fault.Request = method + " /" + kind + rest
				cloud.Inject(fault)
			}
		}
	}
}

func TestAFaultAtEveryCallDuplicatesAndLeaksNothing(t *testing.T) {
	t.Parallel()
	all := []string{"GET", "POST", "PUT", "DELETE"}
	for name, test := range map[string]struct {
		fault   hcloudsim.Fault
		methods []string
	}{
		"429":        {hcloudsim.Fault{Code: "rate_limit_exceeded"}, all},
		"500":        {hcloudsim.Fault{Code: "server_error"}, all},
		"lost reply": {hcloudsim.Fault{DropResponse: true}, all},
		"locked":     {hcloudsim.Fault{Code: "locked"}, all[1:]},
	} {
		t.Run(name, func(t *testing.T) {
			w, cloud, api := withCloud(t, hcloudsim.Options{ActionTime: 10 * time.Millisecond})
			w.serve()
			w.tasks("os")
			w.spec(everyResource)
			injectEverywhere(cloud, test.fault, test.methods...)
			w.ok("apply", "--yes")
			cloud.ClearFaults()
			assert.Equal(t, everyResourceName(), cloudResources(t, api))
			assert.Len(t, w.started(), 2)
			w.assertNoChanges()

			injectEverywhere(cloud, test.fault, test.methods[len(test.methods)-3:]...)
			w.ok("destroy", "--yes", "--delete-volumes")
			cloud.ClearFaults()
			assert.Empty(t, cloudResources(t, api))
		})
	}
}

func TestAFailedReadIsNotTakenAsAbsence(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os")
	w.spec(everyResource)
	w.ok("apply", "--yes")
	w.edit("  location: fsn1", "  location: fsn1\n  timeout: 1s")
	before := writes(cloud)
	for _, kind := range []string{
		"servers", "ssh_keys", "networks", "firewalls", "placement_groups", "volumes", "floating_ips",
	} {
		cloud.Inject(hcloudsim.Fault{Request: "GET /" + kind, DelayMillis: never, Times: -1})
		w.fails("apply", "--yes", "--allow-destroy").prints("gave up waiting for Hetzner's API", "deadline exceeded")
		cloud.ClearFaults()
	}
	assert.Equal(t, before, writes(cloud))
}

func TestATimedOutCreateIsAdopted(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "volumes: [{name: data, size: 10}]")
	w.edit("location: fsn1", "location: fsn1, timeout: 21s")
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers", DelayMillis: never})
	cloud.Inject(hcloudsim.Fault{Request: "POST /volumes", DelayMillis: never})
	w.ok("apply", "--yes").prints("adopted shop-web-1")
	assert.Equal(t, []string{"servers shop-web-1", "ssh_keys shop", "volumes shop-web-1-data"}, cloudResources(t, api))
}

func TestAFailedVolumeActionIsReportedAndRetriedByTheNextApply(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "volumes: [{name: data, size: 10, mount: /srv}]")
	cloud.Inject(hcloudsim.Fault{Request: "POST /volumes", FailAction: "attach_volume"})
	w.fails("apply", "--yes").prints("volume shop-web-1-data", "attach_volume failed")
	assert.Empty(t, w.started(), "no task writes to where a volume should be")
	w.ok("apply", "--yes").prints("attach it to web-1")
	assert.Contains(t, readOnServer(t, cloud, "shop-web-1", simhost.MountsPath), "/srv")
}

func TestSoldOutTypesFallBackOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for name, inAction := range map[string]bool{"at once": false, "in the action": true} {
		t.Run(name, func(t *testing.T) {
			w, cloud, api := withCloud(t, hcloudsim.Options{SoldOutInAction: inAction})
			w.serve()
			cloud.SellOut("cx23")
			cloud.SellOut("cx33")
			w.pool(1, "")
			w.fails("apply", "--yes").prints("resource_unavailable")
			assert.Empty(t, cloudServers(t, api))

			w.pool(1, "fallback_types: [cx33, cpx22]")
			w.ok("apply", "--yes").prints("falls back to cpx22")
			assert.Equal(t, "cpx22", serverNamed(t, api, "shop-web-1").ServerType.Name)
			w.assertNoChanges()
		})
	}
}

func TestAQuotaIsReportedAndTheNextApplyCreatesTheRest(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{ServerQuota: 3})
	w.serve()
	w.pool(6, "")
	w.fails("apply", "--yes").prints("resource_limit_exceeded", "ask Hetzner for a higher limit", "3 of 6 servers failed")
	first := cloudServers(t, api)

	cloud.SetServerQuota(6)
	assert.Len(t, w.plan().Changes, 3)
	assert.Len(t, w.startedBy(0, "apply", "--yes"), 3)
	for _, server := range first {
		assert.Equal(t, server.ID, serverNamed(t, api, server.Name).ID)
	}
	assert.Len(t, cloudServers(t, api), 6)
}

func TestUnknownAndRetiredTypesAreRefusedOnlyForNewServers(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "")
	w.ok("apply", "--yes")
	before := writes(cloud)
	for from, to := range map[string]string{"cx23": "cx24", "debian-12": "debain-12", "fsn1": "fsn2"} {
		w.pool(2, "")
		w.edit(from, to)
		w.fails("plan").prints("pool web: there is no", strconv.Quote(to))
	}
	cloud.DeprecateServerType("cx23")
	w.pool(1, "")
	w.assertNoChanges()
	w.ok("apply", "--yes")
	w.pool(2, "")
	w.fails("apply", "--yes").prints("server type cx23 has been retired")
	assert.Equal(t, before, writes(cloud))
}

func TestTwoClustersShareAProject(t *testing.T) {
	peer.Slow(t)
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os")
	w.spec(everyResource)
	w.write("blog.yaml", "name: blog")
	blog := []string{"-f", "cluster.yaml", "-f", "blog.yaml"}
	first := w.start("apply", "--yes")
	second := w.start(append(blog, "apply", "--yes")...)
	first.exits(0)
	second.exits(0)
	assert.Len(t, cloudResources(t, api), 2*len(everyResourceName())-1, "one has borrowed the other's key")

	w.ok("destroy", "--yes", "--delete-volumes")
	for _, name := range cloudResources(t, api) {
		assert.Regexp(t, " blog", name)
	}
	w.ok(append(blog, "plan", "--exit-code")...)
	w.ok(append(blog, "apply", "--yes", "--allow-destroy", "--replace", "db")...)
	w.ok(append(blog, "destroy", "--yes", "--delete-volumes")...)
	assert.Empty(t, cloudResources(t, api))
}

func TestAHundredServersStayWithinTheBudget(t *testing.T) {
	peer.Slow(t)
	w, cloud, api := withCloud(t, hcloudsim.Options{ActionTime: time.Second, BootTime: 30 * time.Second})
	w.serve()
	w.spec(`
hetzner: {location: fsn1, network: 10.0.0.0/16, firewall: [{port: 2222}]}
pools: {web: {count: 100, type: cx23, image: debian-12, placement_group: web}}`)
	cost := func(args ...string) int {
		before := len(cloud.Requests())
		w.ok(args...)
		spent := len(cloud.Requests()) - before
		t.Logf("%s: %d requests", args[0], spent)
		return spent
	}
	assert.LessOrEqual(t, cost("apply", "--yes"), 300)
	assert.LessOrEqual(t, cost("plan", "--exit-code"), 20)
	groups, err := api.PlacementGroup.All(t.Context())
	require.NoError(t, err)
	assert.Len(t, groups, 11, "ten for the servers, and one for the state mark")

	w.edit("count: 100", "count: 101")
	w.fails("plan").prints("network", "100")

	w.edit("count: 101", "count: 100", "location: fsn1", "location: fsn1, timeout: 15s")
	before := writes(cloud)
	cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Query: "page=2", Code: "server_error", Times: -1})
	w.fails("apply", "--yes").prints("listing servers")
	assert.Equal(t, before, writes(cloud), "nothing is done on a partial list")
	cloud.ClearFaults()

	w.edit(", timeout: 15s", "", "cx23", "cx33")
	cloud.SetRemainingRequests(500)
	w.ok("plan").prints("Rate limit: this takes about", "expect to wait")
}
