package publishing

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/sshd"
)

// fixture is a cluster with the service "web" on the servers that a test adds. All their addresses are on loopback.
type fixture struct {
	*Activities
	t       *testing.T
	env     *activitytest.Env
	cluster *cluster.State
	want    desired.Cluster
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	env := activitytest.New(t)
	f := &fixture{
		Activities: New(env.Temporal, env.Blobs, env.HetznerClients, sshconn.Keyring{Key: env.Key}),
		t:          t,
		env:        env,
		cluster:    &cluster.State{Owner: activitytest.Owner(), Credentials: env.StoreCredentials(activitytest.Token, nil)},
	}
	minute := text.Duration(time.Minute)
	f.want.Services = desired.Services{{
		Name:   "web",
		Health: desired.Health{Type: desired.HealthTCP, Timeout: minute, Wait: minute},
	}}
	env.Temporal.Add(protocol.ClusterID("shop"), f.cluster)
	return f
}

func (f *fixture) service() *desired.Service { return &f.want.Services[0] }

// addServer adds an existing host, whose instance accepts connections or refuses them.
func (f *fixture) addServer(name string, listens bool) *protocol.ServerState {
	ip, port := sshd.Address()
	if listens {
		port = f.listen(ip)
	}
	state := &protocol.ServerState{Cluster: "shop", Name: name}
	state.PublicIP = ip

	f.env.Temporal.Add(protocol.ServerID("shop", name), state)
	f.cluster.Roster = append(f.cluster.Roster, cluster.Member{Name: name})
	f.want.Servers = append(f.want.Servers, desired.Server{Host: desired.Host{Name: name, Address: ip}})
	f.service().Instances = append(f.service().Instances, desired.Instance{Server: name, Port: port})
	return state
}

func (f *fixture) listen(ip string) int {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", net.JoinHostPort(ip, "0"))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = listener.Close() })

	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

func (f *fixture) source() publish.Source {
	return publish.Source{Desired: f.env.StoreDesired(f.want), Credentials: f.cluster.Credentials}
}

func (f *fixture) scope() publish.Scope {
	return publish.Scope{Owner: activitytest.Owner(), Source: f.source()}
}

// addPublisher adds a publisher that has switched to the desired state as it is now.
func (f *fixture) addPublisher() *publish.State {
	state := &publish.State{Owner: activitytest.Owner(), Source: f.source()}
	f.env.Temporal.Add(protocol.PublisherID("shop"), state)
	return state
}

func (f *fixture) observe(scope publish.Scope) publish.Observation {
	observed, err := activitytest.Run(f.t, f.observer.observe, scope)
	require.NoError(f.t, err)
	return observed
}

func (f *fixture) addHetznerRecord() {
	f.service().Record = &desired.DNSRecord{
		Zone:  desired.DNSZone{Name: "example.com", Provider: desired.ProviderHetzner},
		Name:  "web",
		TTL:   60,
		Mode:  desired.RecordDirectMulti,
		Types: []string{"A"},
	}
}

func (f *fixture) recordRequest() publish.RecordRequest {
	f.addHetznerRecord()
	return publish.RecordRequest{
		Request: publish.Request{Owner: activitytest.Owner(), Credentials: f.cluster.Credentials},
		Record:  *f.service().Record,
		Goal:    publish.RecordGoal{TTL: 60, Types: []string{"A"}, Candidates: []publish.Candidate{{Value: "192.0.2.1"}}},
	}
}

func (f *fixture) run() protocol.RunRef {
	return protocol.RunRef{
		Owner:     activitytest.Owner(),
		Operation: cluster.Apply,
		Desired:   f.source().Desired,
		Publishes: true,
	}
}

func TestEachInstanceIsProbedUnlessItsServerRulesThatOut(t *testing.T) {
	f := newFixture(t)
	f.addServer("a-up", true)
	f.addServer("b-down", false)
	f.addServer("c-off", true).ProviderState = protocol.ProviderOff
	f.addServer("d-removed", true).Removed = true
	f.addServer("e-unreached", true).Host.SSH.Bastion = &desired.Bastion{}
	observed := f.observe(f.scope())

	var results []publish.ProbeResult
	for _, probe := range observed.Probes[0] {
		results = append(results, probe.Result)
	}
	assert.Equal(t, []publish.ProbeResult{publish.ProbePassed, publish.ProbeFailed, "", "", ""}, results)
	assert.True(t, observed.Server("c-off").Off)
	assert.True(t, observed.Server("d-removed").Gone)
	assert.Contains(t, observed.Probes[0][4].Reason, "needs SSH")
	assert.Empty(t, f.env.Cloud.Requests(), "no server is at Hetzner")
}

func TestHetznerSaysWhetherAServerIsOffOrGone(t *testing.T) {
	t.Parallel()
	remove := func(f *fixture, server *hcloud.Server) {
		result, response, err := f.env.API.Server.DeleteWithResult(f.t.Context(), server)
		f.env.Await(result.Action, response, err)
	}

	tests := map[string]struct {
		arrange  func(*fixture, *hcloud.Server)
		wantOff  bool
		wantGone bool
	}{
		"it runs":       {arrange: func(*fixture, *hcloud.Server) {}},
		"it is deleted": {arrange: remove, wantGone: true},
		"it is off": {
			arrange: func(f *fixture, server *hcloud.Server) {
				f.env.Await(f.env.API.Server.Poweroff(f.t.Context(), server))
			},
			wantOff: true,
		},
		"it has lost its labels": {arrange: func(f *fixture, server *hcloud.Server) {
			_, _, err := f.env.API.Server.Update(f.t.Context(), server, hcloud.ServerUpdateOpts{Labels: map[string]string{}})
			require.NoError(f.t, err)
		}},
		"the API is down": {arrange: func(f *fixture, server *hcloud.Server) {
			remove(f, server)
			f.env.Cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "server_error"})
		}},
		"the token is for another project": {arrange: func(f *fixture, _ *hcloud.Server) {
			f.cluster.Credentials = f.env.StoreCredentials(activitytest.OtherToken, nil)
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			api, err := f.observer.hetzner.open(t.Context(), f.cluster.Owner, f.cluster.Credentials)
			require.NoError(t, err)
			f.cluster.Project.Token = api.TokenHash
			server := f.env.CreateServer("a")
			f.addServer("a", true).HetznerID = server.ID
			test.arrange(f, server)
			observed := f.observe(f.scope()).Servers[0]

			assert.Equal(t, test.wantOff, observed.Off)
			assert.Equal(t, test.wantGone, observed.Gone)
		})
	}
}

func TestTheDrainMarksOfATerminatedRunExpire(t *testing.T) {
	f := newFixture(t)
	f.cluster.Runs = []cluster.Run{{Nonce: "active", WorkflowID: "run"}}
	run := f.env.Temporal.Add("run", protocol.Control{})
	scope := f.scope()
	scope.RunNonces = []string{"earlier", "active"}
	assert.Equal(t, []string{"earlier"}, f.observe(scope).EndedRuns)

	run.Closed = true
	assert.Equal(t, []string{"earlier", "active"}, f.observe(scope).EndedRuns)
}

func TestDiscoveryFindsWhatCarriesTheClustersLabels(t *testing.T) {
	f := newFixture(t)
	own := f.recordRequest()
	foreign := own
	foreign.Record.Name = "blog"
	foreign.Owner.UID = "other"
	for _, request := range []publish.RecordRequest{own, foreign} {
		_, err := activitytest.Run(t, f.reconciler.reconcileRecord, request)
		require.NoError(t, err)
	}
	scope := f.scope()
	scope.Discover = true

	records := f.observe(scope).Discovered.Records
	require.Len(t, records, 1)
	assert.Equal(t, "web.example.com", records[0].Spec.FullName())

	f.env.Cloud.Inject(hcloudsim.Fault{Request: "GET /zones", Code: "server_error"})
	assert.Contains(t, f.observe(scope).Discovered.Error, "searching the project")

	scope.Credentials = ""
	assert.Equal(t, &publish.Discovered{}, f.observe(scope).Discovered, "without a token there is nothing to search")
}

func TestNothingIsWrittenForACancelledRun(t *testing.T) {
	f := newFixture(t)
	f.env.Temporal.Add("run", protocol.Control{Cancelled: true})
	record := f.recordRequest()
	record.RunWorkflowID = "run"

	_, err := activitytest.Run(t, f.reconciler.reconcileRecord, record)
	assert.Equal(t, failure.Superseded, failure.KindOf(err))
	_, err = activitytest.Run(t, f.reconciler.reconcileBalancer, publish.BalancerRequest{Request: record.Request})
	assert.Equal(t, failure.Superseded, failure.KindOf(err))
	assert.Empty(t, f.env.Cloud.Requests())
}

func TestWhenARequestStartsThePublisher(t *testing.T) {
	f := newFixture(t)
	id := protocol.PublisherID("shop")
	call := func(source publish.Source) error {
		request := protocol.PublisherRequest{Op: protocol.PublisherSwitch, Owner: activitytest.Owner(), Source: source}
		_, err := activitytest.Run(t, f.caller.call, request)
		return err
	}

	require.NoError(t, call(publish.Source{Desired: f.env.StoreDesired(desired.Cluster{})}))
	require.Nil(t, f.env.Temporal.Find(id), "a spec without services needs no publisher")

	require.NoError(t, call(f.source()))
	require.Len(t, f.env.Temporal.Find(id).Updates, 1)

	lastState := f.addPublisher()
	f.env.Temporal.Find(id).Closed = true
	require.NoError(t, call(f.source()))
	restarted := f.env.Temporal.Find(id)
	assert.False(t, restarted.Closed)
	assert.Equal(t, lastState, restarted.State, "a terminated publisher starts from its last state")

	restarted.UpdateErr = failure.NotReady.Errorf("the publisher is about to continue as new")
	err := call(f.source())
	require.Error(t, err)
	assert.Empty(t, failure.KindOf(err), "Temporal retries only an error without a kind")
}

func TestADestroyWithoutCredentialsGetsThoseOfTheLastApply(t *testing.T) {
	f := newFixture(t)
	request := protocol.PublisherRequest{Op: protocol.PublisherUnpublish, Owner: activitytest.Owner()}
	completed, err := f.caller.complete(t.Context(), request)

	require.NoError(t, err)
	assert.Equal(t, publish.Source{Credentials: f.cluster.Credentials}, completed.Source)
}

func TestAPlanTrustsANewInstanceAndADryRunProbesIt(t *testing.T) {
	f := newFixture(t)
	address := f.addServer("a", false).PublicIP
	f.addHetznerRecord()
	f.addPublisher()
	plan := func(ctx context.Context, request protocol.ChangeSetRequest) (publish.Report, error) {
		return f.Plan(ctx, activitytest.Owner(), f.source(), request)
	}

	// The first read fails, and the plan has the time to repeat it.
	f.env.Cloud.Inject(hcloudsim.Fault{Request: "GET /zones/*", Code: "server_error"})
	report, err := activitytest.Run(t, plan, protocol.ChangeSetRequest{RetryTimeout: time.Hour})
	require.NoError(t, err)
	assert.Empty(t, report.Errors)
	assert.Contains(t, report.Lines(), "web: create DNS record web.example.com: A "+address+", ttl 60")

	report, err = activitytest.Run(t, f.dryRunner.dryRun, protocol.PublishRequest{Cluster: "shop"})
	require.NoError(t, err)
	assert.Equal(t, []string{"web: create DNS zone example.com"}, report.Lines())

	for _, request := range f.env.Cloud.Requests() {
		assert.Regexp(t, "^GET ", request)
	}
}

func TestADrainedServerMustAnswerBeforeItIsRegistered(t *testing.T) {
	f := newFixture(t)
	f.addServer("up", true)
	f.addServer("down", false)
	f.addPublisher()

	for server, wantWait := range map[string]bool{"up": false, "down": true} {
		mark := publish.DrainMark{Server: server}
		check := protocol.ServerHealthCheck{Cluster: "shop", DrainMark: mark, AllInstances: true}
		wait, err := activitytest.Run(t, f.rollouts.checkServerHealth, check)

		require.NoError(t, err)
		assert.Equal(t, wantWait, wait.Reason != "", server)
	}
}

func TestACutoverWaitsUntilTheNewPortAnswers(t *testing.T) {
	f := newFixture(t)
	address := f.addServer("a", true).PublicIP
	f.addPublisher()
	instance := &f.service().Instances[0]

	_, instance.Port = sshd.Address()
	wait, err := activitytest.Run(t, f.rollouts.checkCutover, f.run())
	require.NoError(t, err)
	assert.Contains(t, wait.Reason, "refuses connections")

	instance.Port = f.listen(address)
	wait, err = activitytest.Run(t, f.rollouts.checkCutover, f.run())
	require.NoError(t, err)
	assert.Empty(t, wait.Reason)
}

func TestACutoverWaitsUntilANewBackendPortAnswers(t *testing.T) {
	f := newFixture(t)
	address := f.addServer("a", true).PublicIP
	f.service().Balancer = &desired.Balancer{Provider: desired.ProviderHetzner, Name: "web", Port: 80}
	f.addPublisher()

	_, closedPort := sshd.Address()
	f.service().Balancer.Listeners = []desired.Listener{{Port: 80, BackendPort: closedPort}}
	wait, err := activitytest.Run(t, f.rollouts.checkCutover, f.run())
	require.NoError(t, err)
	assert.Regexp(t, "listens on backend_port .* refuses connections", wait.Reason)

	f.service().Balancer.Listeners[0].BackendPort = f.listen(address)
	wait, err = activitytest.Run(t, f.rollouts.checkCutover, f.run())
	require.NoError(t, err)
	assert.Empty(t, wait.Reason)
}

func TestACutoverWaitsForTheNewPortAlthoughTheHealthPortAnswers(t *testing.T) {
	f := newFixture(t)
	f.addServer("a", true)
	instance := &f.service().Instances[0]
	f.service().Health.Port = instance.Port
	f.service().Balancer = &desired.Balancer{Provider: desired.ProviderHetzner, Name: "web", Port: 80}
	f.addPublisher()

	_, instance.Port = sshd.Address()
	wait, err := activitytest.Run(t, f.rollouts.checkCutover, f.run())
	require.NoError(t, err)
	assert.Regexp(t, "listens on port .* refuses connections", wait.Reason)
}

func TestAnInstanceThatAnswersOnlyTheRunsOwnCheckCountsAsServing(t *testing.T) {
	f := newFixture(t)
	address := f.addServer("changed", false).PublicIP
	f.addServer("down", false)
	f.addServer("up", true)
	f.addPublisher()
	f.service().Instances[0].Port = f.listen(address)

	services, err := f.rollouts.availability(t.Context(), f.run(), &f.want)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"changed", "up"}, services[0].Serving)
	assert.Equal(t, []string{"down"}, services[0].Unhealthy)
}
