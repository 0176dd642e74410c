package publish

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// notProbed is the result of a probe that could not be made.
const notProbed ProbeResult = ""

// fixture is the service "web" on the servers s0 and s1, with a load balancer "lb" and a record of all instances.
type fixture struct {
	state     *State
	providers *fakeProviders
	service   desired.Service
	servers   []Server
	// apiServices is empty unless the service is in front of the Kubernetes API.
	apiServices []string
}

func newFixture(t *testing.T) *fixture {
	return &fixture{
		state:     &State{},
		providers: newFakeProviders(t),
		servers:   []Server{{Name: "s0", Public: "192.0.2.1"}, {Name: "s1", Public: "192.0.2.2"}},
		service: desired.Service{
			Name:             "web",
			Instances:        []desired.Instance{{Server: "s0", Port: 80}, {Server: "s1", Port: 80}},
			Health:           desired.Health{Type: desired.HealthTCP, Wait: text.Duration(time.Minute)},
			HeartbeatTimeout: text.Duration(15 * time.Minute),
			DrainDelay:       text.Duration(10 * time.Second),
			Balancer: &desired.Balancer{
				Provider: desired.ProviderHetzner,
				Name:     "lb",
				Port:     80,
				Hetzner:  desired.HetznerBalancer{Type: "small", Location: "fsn1"},
			},
			Record: &desired.DNSRecord{
				Zone:  desired.DNSZone{Name: "example.com"},
				Name:  "web",
				TTL:   60,
				Mode:  desired.RecordDirectMulti,
				Types: []string{"A", "AAAA"},
			},
		},
	}
}

func (f *fixture) services() desired.Services { return desired.Services{f.service} }

func (f *fixture) desiredState() *desired.Cluster {
	return &desired.Cluster{
		Services: f.services(),
		Servers:  []desired.Server{{Host: desired.Host{Name: "s0"}}, {Host: desired.Host{Name: "s1"}}},
	}
}

// observe returns an observation with these results for s0 and s1.
func (f *fixture) observe(s0, s1 ProbeResult) *Observation {
	return &Observation{
		Services:    f.services(),
		APIServices: f.apiServices,
		Servers:     f.servers,
		Probes:      [][]Probe{{{Result: s0}, {Result: s1}}},
		UptimeTick:  UptimeTick(f.services()),
	}
}

func (f *fixture) reconcile(s0, s1 ProbeResult) Report {
	return f.state.Reconcile(f.observe(s0, s1), f.providers, false)
}

// reconcileNothing makes a pass over a desired state with no services.
func (f *fixture) reconcileNothing() Report {
	return f.state.Reconcile(&Observation{}, f.providers, false)
}

// targetsAfter makes a pass, and returns the servers to which the load balancer then sends clients.
func (f *fixture) targetsAfter(s0, s1 ProbeResult) []string {
	f.reconcile(s0, s1)
	return slices.Sorted(slices.Values(f.state.LoadBalancers[0].Servers))
}

// targetsAfterHeartbeats is targetsAfter for a service that is not probed.
func (f *fixture) targetsAfterHeartbeats() []string { return f.targetsAfter(notProbed, notProbed) }

func (f *fixture) recordValues() []string {
	return OwnValues(f.providers.recordSets["web.example.com"])
}

func (f *fixture) heartbeat(server string, healthy bool) {
	f.state.RecordHeartbeat(Heartbeat{Service: "web", Server: server, Healthy: &healthy}, f.providers.now)
}

// runFor lets time pass while the workflow runs and ticks.
func (f *fixture) runFor(duration time.Duration) {
	end := f.providers.now.Add(duration)
	for f.providers.now.Before(end) {
		f.skip(min(f.state.Uptime.Tick, end.Sub(f.providers.now)))
		f.state.Uptime.Record(f.providers.now)
	}
}

// skip lets time pass without a tick.
func (f *fixture) skip(duration time.Duration) { f.providers.now = f.providers.now.Add(duration) }

// throughJSON copies a state the way that continuing as new does.
func throughJSON(t *testing.T, state *State) *State {
	t.Helper()
	encoded, err := json.Marshal(state)
	require.NoError(t, err)

	var decoded State
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return &decoded
}
