package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/nginx"
	"github.com/slipway/slipway/testsuite/peer"
)

func cloudBalancer(t *testing.T, api *hcloud.Client, name string) *hcloud.LoadBalancer {
	t.Helper()
	found, _, err := api.LoadBalancer.GetByName(t.Context(), name)
	require.NoError(t, err)
	return found
}

// zoneLines returns the address records of example.com as "NAME TYPE TTL VALUE".
func zoneLines(t *testing.T, api *hcloud.Client) (lines []string) {
	t.Helper()
	options := hcloud.ZoneRRSetListOpts{Type: []hcloud.ZoneRRSetType{"A", "AAAA"}}
	sets, err := api.Zone.AllRRSetsWithOpts(t.Context(), &hcloud.Zone{Name: "example.com"}, options)
	require.NoError(t, err)
	for _, set := range sets {
		for _, record := range set.Records {
			lines = append(lines, fmt.Sprintf("%s %s %d %s", set.Name, set.Type, *set.TTL, record.Value))
		}
	}
	return sorted(lines...)
}

// balancerRecords returns what zoneLines has for a name that points at a load balancer.
func balancerRecords(name string, balancer *hcloud.LoadBalancer) []string {
	return []string{
		name + " A 60 " + balancer.PublicNet.IPv4.IP.String(),
		name + " AAAA 60 " + balancer.PublicNet.IPv6.IP.String(),
	}
}

// actionWaiter returns a function that takes the results of a call to Hetzner, and waits for the action to succeed.
// Tests use it for changes that someone makes in Hetzner's console.
func actionWaiter(t *testing.T, api *hcloud.Client) func(*hcloud.Action, *hcloud.Response, error) {
	return func(action *hcloud.Action, _ *hcloud.Response, err error) {
		t.Helper()
		require.NoError(t, err)
		peer.Await(t, action.Command, func() bool {
			action, _, err = api.Action.GetByID(t.Context(), action.ID)
			return err == nil && action.Status == hcloud.ActionStatusSuccess
		})
	}
}

// applyWithApps starts an app on each server while its task holds, as the task itself would.
func (w *workstation) applyWithApps(api *hcloud.Client, whileHeld func(), servers ...string) *process {
	w.task("app", "hold installed")
	apply := w.start("apply", "--yes")
	for _, name := range servers {
		w.awaitStart(name + "/app")
		server, _, err := api.Server.GetByName(w.t.Context(), "shop-"+name)
		require.NoError(w.t, err)
		w.startApp(name, server.PublicNet.IPv4.IP.String())
	}
	whileHeld()
	w.release("installed")
	return apply
}

func TestHetznerBalancersAndZones(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{HealthInterval: 50 * time.Millisecond})
	address := w.serve().Address
	ctx := t.Context()
	done := actionWaiter(t, api)
	both := []string{"web-1", "web-2"}
	w.tasks("app")
	publish := func(count int, services string) {
		w.spec(fmt.Sprintf(`
hetzner: {location: fsn1, network: 10.0.0.0/16}
pools: {web: {count: %d, type: cx23, image: debian-12, tasks: [app]}}
dns: {example.com: {provider: hetzner}}
services:
%s`, count, services))
	}
	service := func(name string, port int, balancer, more string) string {
		const line = "  %s: {instances: {pool: web}, port: %d, load_balancer: {provider: hetzner, %s}, %s}\n"
		return fmt.Sprintf(line, name, port, balancer, more)
	}
	const webBalancer = "port: 8001, protocol: http, algorithm: round_robin"
	web := service("web", appPort, webBalancer, "health: {path: /healthz}, dns: {}")
	secure := service("tls", appPort, "port: 8002, protocol: terminated_https, certificate: shop", "") +
		service("passed", appTLSPort, "port: 8003, protocol: https", "")
	publish(26, web)
	w.fails("plan").prints("takes 25 targets", "provider nginx")
	publish(2, web+secure+service("far", appPort, "location: ash", "")+service("odd", appPort, "type: lb12", ""))
	w.fails("apply", "--yes").
		prints(`no certificate "shop"`, "reaches only servers in zone", `no load_balancer.type "lb12"`)
	require.Empty(t, writes(cloud))
	certificate, key := testCertificatePEM(t)
	_, _, err := api.Certificate.Create(ctx, hcloud.CertificateCreateOpts{
		Name:        "shop",
		Certificate: certificate,
		PrivateKey:  key,
	})
	require.NoError(t, err)

	type costs struct {
		Cost struct{ Before, After float64 }
	}
	publish(2, "  {}")
	bare := decode[costs](w.ok("plan", "--json")).Cost
	publish(2, web+secure)
	planned := decode[costs](w.ok("plan", "--json")).Cost
	assert.InDelta(t, bare.After+3*6, planned.After, 0.001)
	cloud.Inject(hcloudsim.Fault{Request: "POST /load_balancers", DropResponse: true})
	cloud.Inject(hcloudsim.Fault{Request: "POST /zones/*/rrsets", DropResponse: true})
	w.applyWithApps(api, func() {
		assert.Empty(t, cloudBalancer(t, api, "shop-web").Targets, "it exists before the tasks run, with no targets")
	}, both...).exits(0)
	assert.InDelta(t, planned.After, decode[costs](w.ok("plan", "--json", "--exit-code")).Cost.Before, 0.001)

	balancer := cloudBalancer(t, api, "shop-web")
	front := balancer.PublicNet.IPv4.IP.String()
	records := balancerRecords("web", balancer)
	assert.Equal(t, records, zoneLines(t, api))
	assert.Equal(t, both, respondingServers("http", front, 8001))
	assert.Equal(t, both, respondingServers("https", cloudBalancer(t, api, "shop-tls").PublicNet.IPv4.IP.String(), 8002))
	assert.Equal(t,
		both, respondingServers("https", cloudBalancer(t, api, "shop-passed").PublicNet.IPv4.IP.String(), 8003),
	)
	assert.True(t, balancer.Targets[0].UsePrivateIP)
	assert.Equal(t, strconv.FormatInt(balancer.ID, 10), w.service("web").Balancers[0].ID)
	before := writes(cloud)
	w.ok("publish", "--exit-code")
	assert.Equal(t, before, writes(cloud))

	servers := cloudServers(t, api)
	set := &hcloud.ZoneRRSet{Zone: &hcloud.Zone{Name: "example.com"}, Name: "web", Type: "A"}
	done(api.LoadBalancer.RemoveServerTarget(ctx, balancer, servers[0]))
	publicTarget := hcloud.LoadBalancerAddServerTargetOpts{Server: servers[0], UsePrivateIP: new(false)}
	done(api.LoadBalancer.AddServerTarget(ctx, balancer, publicTarget))
	straySelector := hcloud.LoadBalancerAddLabelSelectorTargetOpts{Selector: "stray"}
	done(api.LoadBalancer.AddLabelSelectorTarget(ctx, balancer, straySelector))
	wrongPort := hcloud.LoadBalancerUpdateServiceOpts{DestinationPort: new(9)}
	done(api.LoadBalancer.UpdateService(ctx, balancer, 8001, wrongPort))
	done(api.LoadBalancer.AddService(ctx, balancer, hcloud.LoadBalancerAddServiceOpts{
		Protocol:        "tcp",
		ListenPort:      new(8009),
		DestinationPort: new(9),
		Proxyprotocol:   new(false),
		HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{
			Protocol: "tcp",
			Port:     new(9),
			Interval: new(time.Minute),
			Timeout:  new(time.Second),
			Retries:  new(1),
		},
	}))
	wrongAlgorithm := hcloud.LoadBalancerChangeAlgorithmOpts{Type: "least_connections"}
	done(api.LoadBalancer.ChangeAlgorithm(ctx, balancer, wrongAlgorithm))
	strayRecord := hcloud.ZoneRRSetAddRecordsOpts{Records: []hcloud.ZoneRRSetRecord{{Value: "192.0.2.9"}}}
	done(api.Zone.AddRRSetRecords(ctx, set, strayRecord))
	done(api.Zone.ChangeRRSetTTL(ctx, set, hcloud.ZoneRRSetChangeTTLOpts{TTL: new(3600)}))
	_, _, err = api.LoadBalancer.Update(ctx, balancer, hcloud.LoadBalancerUpdateOpts{Name: "renamed-by-hand"})
	require.NoError(t, err)
	w.ok("publish").prints(
		"restore its name",
		"change its algorithm",
		"correct http port 8001",
		"stop listening on tcp port 8009",
		"replace web-1",
		"remove selector stray",
	)
	w.ok("publish", "--exit-code")
	assert.Equal(t, records, zoneLines(t, api))
	assert.Equal(t, both, respondingServers("http", front, 8001))

	// The probe goes through SSH, so only Hetzner can say that the server is off.
	done(api.Server.Poweroff(ctx, servers[0]))
	w.ok("publish").prints("web-1 is unhealthy: the server is off")
	assert.Len(t, cloudBalancer(t, api, "shop-web").Targets, 1)
	done(api.Server.Poweron(ctx, servers[0]))

	foreign, _, err := api.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
		Name:             "theirs",
		LoadBalancerType: balancer.LoadBalancerType,
		Location:         balancer.Location,
	})
	done(foreign.Action, nil, err)
	renamed := service("web", appPort, "port: 8001, name: Front Door", "dns: {name: www}")
	publish(2, renamed+service("clash", appPort, "name: theirs", ""))
	before = writes(cloud)
	w.fails("apply", "--yes", "--allow-destroy").
		prints("clash: load balancer theirs: it exists and Slipway did not make it")
	calls := writes(cloud)[len(before):]
	recordDeleted := slices.IndexFunc(calls, func(call string) bool { return strings.HasSuffix(call, "/rrsets/web/A") })
	balancerDeleted := slices.Index(calls, fmt.Sprintf("DELETE /load_balancers/%d", balancer.ID))
	assert.Greater(t, balancerDeleted, max(recordDeleted, 0), "the DNS record is deleted first: %s", calls)
	assert.Empty(t, cloudBalancer(t, api, "theirs").Services)
	assert.Contains(t, zoneLines(t, api), "www A 60 "+cloudBalancer(t, api, "front-door").PublicNet.IPv4.IP.String())

	cloud.Inject(hcloudsim.Fault{Request: "DELETE /load_balancers/*", Code: "protected"})
	w.fails("destroy", "--yes").prints("no server was deleted")
	assert.Len(t, cloudServers(t, api), 2)
	w.ok("destroy", "--yes")
	left, err := api.LoadBalancer.All(ctx)
	require.NoError(t, err)
	require.Len(t, left, 1)
	assert.Equal(t, "theirs", left[0].Name)
	zones, err := api.Zone.All(ctx)
	require.NoError(t, err)
	assert.Empty(t, zones)
	assertReplays(t, w.histories(address))
}

func TestCleanUpUsesTheCredentialsOfThePublication(t *testing.T) {
	peer.Slow(t)
	const otherToken = "the-token-of-another-project"
	w, cloud, api := withCloud(t, hcloudsim.Options{
		Projects:       map[string]string{token: "main", otherToken: "other"},
		HealthInterval: 50 * time.Millisecond,
	})
	address := w.serve().Address
	ctx := t.Context()
	other := hcloud.NewClient(hcloud.WithEndpoint(w.getenv("HCLOUD_ENDPOINT")), hcloud.WithToken(otherToken))
	publish := func(services string) {
		w.spec(`
servers: {web-1: {type: cx23, image: debian-12, location: fsn1}}
dns: {example.com: {provider: hetzner, token: {env: DNS_TOKEN}}, example.org: {provider: hetzner}}
services: ` + services)
	}
	const instances = "instances: {servers: [web-1]}, port: 8001, health: {type: none}"
	const own = "own: {" + instances + ", dns: {zone: example.org}, load_balancer: {provider: hetzner}}"
	publish("{" + own + ", web: {" + instances + ", dns: {zone: example.com}}}")
	w.start("apply", "--yes").exits(2).prints("DNS_TOKEN")
	w.with("DNS_TOKEN="+otherToken).ok("apply", "--yes")
	assert.Equal(t, []string{"web A 60 " + w.status().Servers[0].PublicIP}, zoneLines(t, other))
	publish("{" + own + ", web: {" + instances + ", load_balancer: {provider: hetzner, token: {env: DNS_TOKEN}}}}")
	w.with("DNS_TOKEN=" + otherToken).fails("plan").prints("no server in the project of load_balancer.token")

	// A second cluster uses that server as an existing host, and knows the project only through a service's token.
	guest := w.with("HCLOUD_TOKEN=", "LB_TOKEN="+token)
	w.write("guest.yaml", fmt.Sprintf(`name: guest
servers: {web-1: {address: %s, ssh: {key: id, user: root, port: 2222}}}
services: {web: {%s, load_balancer: {provider: hetzner, token: {env: LB_TOKEN}}}}`,
		w.status().Servers[0].PublicIP, instances,
	))
	guest.ok("apply", "--yes", "-f", "guest.yaml")
	assert.Equal(t, cloudServers(t, api)[0].ID, cloudBalancer(t, api, "guest-web").Targets[0].Server.Server.ID)
	guest.with("LB_TOKEN=").ok("destroy", "--yes", "--cluster", "guest")
	assert.Nil(t, cloudBalancer(t, api, "guest-web"))

	created, _, err := other.Zone.CreateRRSet(ctx, &hcloud.Zone{Name: "example.com"}, hcloud.ZoneRRSetCreateOpts{
		Name:    "theirs",
		Type:    "TXT",
		Records: []hcloud.ZoneRRSetRecord{{Value: `"x"`}},
	})
	actionWaiter(t, other)(created.Action, nil, err)
	publish("{" + own + "}")
	w.ok("apply", "--yes")
	assert.Empty(t, zoneLines(t, other), "the zone stays, and the record goes")
	assert.NotContains(t, w.everythingStored(address), otherToken)

	// With the state lost, the labels say what to delete.
	lost := w.serveNewState("new-state")
	lost.ok("state", "recover", "--yes")
	cloud.Inject(hcloudsim.Fault{Request: "GET /zones", Code: "service_error", Times: -1})
	lost.fails("destroy", "--yes").prints("searching the project", "no server was deleted")
	cloud.ClearFaults()
	lost.ok("destroy", "--yes").prints("delete load balancer shop-own", "delete DNS zone example.org")
	assert.Nil(t, cloudBalancer(t, api, "shop-own"))
}

func TestRollingChangesLoseNoRequest(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{HealthInterval: 50 * time.Millisecond})
	w.serve()
	w.startHost()
	edge := nginx.Start(t)
	all := []string{"web-1", "web-2", "web-3"}
	publish := func(pool, wait string) {
		w.write("cluster.yaml", fmt.Sprintf(`name: shop
ssh: {key: id, port: 2222}
hetzner: {location: fsn1}
pools: {web: {%s, image: debian-12, tasks: [app]}}
servers: {edge: {address: %s, ssh: {user: %s, port: %d, work_dir: %q}}}
tasks: {app: {rollout: {batch: 1}}}
services:
  cloud:
    instances: {pool: web}
    port: %[6]d
    protocol: http
    health: {path: /, wait: %[7]s}
    drain: 2s
    load_balancer: {provider: hetzner, port: 8001}
  edge:
    instances: {pool: web}
    port: %[6]d
    protocol: http
    health: {path: /, wait: %[7]s}
    drain: 2s
    load_balancer: {provider: nginx, port: 8001, servers: [edge], listen: public, nginx: %[8]s}
`, pool, w.host.IP, w.host.User, w.host.Port, w.path("work"), appPort, wait, edge.Settings()))
	}
	publish("count: 3, type: cx23", "2m")
	w.operations("app", `touch "$T/restarted-$SLIPWAY_SERVER"; hold restarted`, "restart")
	w.operations("app", `touch "$T/broken-$SLIPWAY_SERVER"`, "config")
	w.applyWithApps(api, func() {}, all...).exits(0)
	fronts := []string{w.host.IP, cloudBalancer(t, api, "shop-cloud").PublicNet.IPv4.IP.String()}
	var results []func() map[string]int
	for _, front := range fronts {
		results = append(results, startLoad(t, "http://"+hostPort(front, 8001)))
	}

	restart := w.start("task", "restart", "app")
	// Which server goes first can depend on which host answers first.
	peer.Await(t, "a restart", func() bool { return len(w.started()) > len(all) })
	first := slices.Index(all, strings.TrimSuffix(w.started()[len(all)], "/app:restart"))
	peer.Await(t, "the app to be up", func() bool {
		return responseFrom(
			newHTTPClient(), "http://"+hostPort(w.service("edge").Instances[first].Address, appPort),
		) == all[first]
	})
	w.ok("publish", "--exit-code")
	others := slices.Concat(all[:first], all[first+1:])
	assert.Equal(t, others, w.service("edge").Balancers[0].Backends, "a publish during the run honours the drain mark")
	w.release("restarted")
	restart.exits(0)
	for _, front := range fronts {
		assert.Equal(t, all, respondingServers("http", front, 8001))
	}

	publish("count: 2, type: cx33", "2m")
	w.ok("apply", "--yes", "--allow-destroy", "--replace", "web-2").
		prints("resized from cx23 to cx33", "deleted shop-web-2", "deleted shop-web-3")

	publish("count: 2, type: cx33", "1s")
	w.ok("apply", "--yes")
	before := len(w.started())
	w.fails("task", "config", "app").prints("to be healthy", "status 500")
	assert.Len(t, w.started()[before:], 1, "a server that does not come back stops the rollout")
	for i, result := range results {
		answers := result()
		t.Logf("through %s: %v", fronts[i], answers)
		assert.Equal(t, all, slices.Sorted(maps.Keys(answers)))
	}
	broken, _, _ := strings.Cut(w.started()[before], "/")
	require.NoError(t, os.Remove(w.path("trace/broken-"+broken)))
	w.ok("publish")
	assert.Equal(t, all[:2], w.service("cloud").Balancers[0].Backends)
}

const onlyABalancer = `
pools: {web: {count: 0, type: cx23, image: debian-12}}
services: {web: {instances: {pool: web}, port: 8001, load_balancer: {provider: hetzner, location: fsn1}}}`

func TestKillNineDuringPublicationCreatesOneBalancer(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.spec(onlyABalancer)
	cloud.Inject(hcloudsim.Fault{Request: "POST /load_balancers", DelayMillis: 600_000})
	apply := w.start("apply", "--yes")
	peer.Await(t, "the create request", func() bool { return slices.Contains(cloud.Requests(), "POST /load_balancers") })
	apply.kill()
	w.ok("apply", "--yes")
	id := w.service("web").Balancers[0].ID
	assert.Equal(t, []string{
		"POST /load_balancers", "POST /load_balancers/" + id + "/actions/add_service",
	}, writes(cloud))
	w.ok("destroy", "--yes")
	assert.Nil(t, cloudBalancer(t, api, "shop-web"))
}

func TestPublicationWaitsThroughAShortOutage(t *testing.T) {
	peer.Slow(t)
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.spec(onlyABalancer)
	cloud.Inject(hcloudsim.Fault{Request: "POST /load_balancers/*/actions/add_service", Code: "server_error", Times: 9})
	w.ok("apply", "--yes")
	assert.Len(t, cloudBalancer(t, api, "shop-web").Services, 1)

	w.spec(strings.Replace(onlyABalancer, "fsn1}", "fsn1}, dns: {}", 1) + "\ndns: {example.com: {provider: hetzner}}")
	w.ok("apply", "--yes")
	for _, fault := range []hcloudsim.Fault{{Code: "rate_limit_exceeded", Times: 1}, {Code: "server_error", Times: 2}} {
		fault.Request = "GET /zones/*"
		cloud.Inject(fault)
		assert.Contains(t, w.fails("destroy").output(), "delete DNS zone example.com", fault.Code)
	}
}

func TestABalancerOutlivesRenamesAndUnlistedDeletions(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	publish := func(services string) {
		w.spec(`
pools: {web: {count: 0, type: cx23, image: debian-12}}
dns: {example.com: {provider: hetzner}}
services: {` + services + "}")
	}
	service := func(name, more string) string {
		const common = "instances: {pool: web}, port: 8001, load_balancer: {provider: hetzner, location: fsn1}, dns: {}"
		return fmt.Sprintf("%s: {%s, %s}", name, common, more)
	}
	publish(service("www", "protect: true"))
	w.ok("apply", "--yes")
	balancer := cloudBalancer(t, api, "shop-www")
	w.fails("destroy", "--yes").prints("protect is set on service www")
	publish(service("site", "protect: true"))
	w.fails("apply", "--yes", "--allow-destroy").prints("renamed_from: www")

	publish(service("site", "protect: true, renamed_from: www"))
	w.ok("apply", "--yes")
	assert.Equal(t, balancer.ID, cloudBalancer(t, api, "shop-site").ID)
	assert.Equal(t, balancerRecords("site", balancer), zoneLines(t, api))
	publish(service("site", ""))
	w.fails("apply", "--yes").prints("--allow-destroy")
	w.ok("apply", "--yes", "--allow-destroy")

	// The plan cannot read the zone, so it does not list it. Nor may a later publish delete it.
	publish("")
	cloud.Inject(hcloudsim.Fault{Request: "GET /zones/*", Code: "service_error", Times: -1})
	w.fails("apply", "--yes", "--allow-destroy")
	cloud.ClearFaults()
	w.fails("publish").prints("no approved plan has listed the deletion of DNS zone example.com")
	assert.Empty(t, zoneLines(t, api), "the zone is still there")
	w.ok("apply", "--yes", "--allow-destroy").prints("delete DNS zone example.com")
	assert.Nil(t, cloudBalancer(t, api, "shop-site"))
}
