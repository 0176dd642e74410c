package publish

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Each seed goes through a few random applies, with outages, drains and manual edits.
// After that, one pass must reach the goal, a second must change nothing, and a destroy must leave nothing.
func TestOnePassReachesTheGoalFromAnyState(t *testing.T) {
	const (
		foreignBalancer = "lb0"
		foreignName     = "name0.example.com"
	)
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := generator{rand.New(rand.NewPCG(seed, 6))}
			providers := newFakeProviders(t)
			hasForeign := random.oneIn(4)
			foreignSets := []RecordSet{{
				Type:     pick(random, "A", "CNAME"),
				Values:   []string{"198.51.100.9"},
				Conflict: errors.New("it belongs to someone else"),
			}}
			if hasForeign {
				providers.balancers[foreignBalancer] = &fakeBalancer{foreign: true}
				providers.recordSets[foreignName] = slices.Clone(foreignSets)
			}

			final := random.observation(ProbePassed, ProbePassed, ProbeFailed)
			state := random.history(t, providers, final)

			final.EndedRuns = []string{"run"}
			providers.writes = nil
			state.Switch(Source{Desired: "desired", Credentials: "credentials"}, nil)
			report := state.Reconcile(final, providers, false)
			require.True(t, hasForeign || len(report.Errors) == 0, report.Errors)
			requireGoal(t, providers, final, hasForeign)

			firstWrites := strings.Join(providers.writes, "\n")
			providers.writes = nil
			require.Empty(t, state.Reconcile(final, providers, false).Changes)
			require.Empty(t, providers.writes, "after:\n%s", firstWrites)

			state.Switch(Source{}, nil)
			state.Reconcile(&Observation{}, providers, false)
			require.True(t, state.IsIdle())
			if hasForeign {
				require.Equal(t, &fakeBalancer{foreign: true}, providers.balancers[foreignBalancer])
				require.Equal(t, foreignSets, providers.recordSets[foreignName])
				delete(providers.balancers, foreignBalancer)
				delete(providers.recordSets, foreignName)
			}
			requireGoal(t, providers, &Observation{}, false)
		})
	}
}

// generator draws random inputs.
type generator struct{ *rand.Rand }

func pick[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// history returns the state after up to four applies against unreliable providers. Some of them apply final.
func (g generator) history(t *testing.T, providers *fakeProviders, final *Observation) *State {
	providers.faults = g.Rand
	defer func() { providers.faults = nil }()

	state := &State{Owner: ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}}
	for range g.IntN(5) {
		observed := pick(g, final, g.observation(ProbePassed, ProbePassed, ProbeFailed, ProbeTimedOut, notProbed))
		state.Prepare(observed.Services, "credentials", providers)
		if g.oneIn(4) {
			// The apply fails before it publishes.
			continue
		}

		credentials := pick(g, state.Credentials, "credentials", "rotated")
		state.Switch(Source{Desired: "desired", Credentials: credentials}, nil)
		if g.oneIn(3) {
			state.AddDrainMark(DrainMark{Server: pick(g, "s0", "s3"), Nonce: "run", Permanent: g.oneIn(2)})
		}
		state.Reconcile(observed, providers, false)

		g.editBalancers(providers)
		g.editRecords(providers)
		providers.now = providers.now.Add(time.Minute)
		state = throughJSON(t, state)
	}
	return state
}

// observation draws up to three services. They share a few names, so that one apply reuses what another has left.
func (g generator) observation(results ...ProbeResult) *Observation {
	observed := &Observation{}
	for i := range largeLimit {
		address := fmt.Sprintf("192.0.2.%d", 12-i)
		if i%3 == 2 {
			address = fmt.Sprintf("2001:db8::%d", i)
		}
		server := Server{Name: fmt.Sprint("s", i), Public: address, Off: i > 1 && g.oneIn(10)}
		observed.Servers = append(observed.Servers, server)
	}

	balancerNumbers := g.Perm(4)
	recordNumbers := g.Perm(4)
	for i := range 3 {
		if g.oneIn(4) {
			continue
		}
		service := g.service(fmt.Sprint("service", i), balancerNumbers[i], recordNumbers[i])

		var probes []Probe
		for range service.Instances {
			probes = append(probes, Probe{Result: pick(g, results...)})
		}
		observed.Services = append(observed.Services, service)
		observed.Probes = append(observed.Probes, probes)
	}
	return observed
}

func (g generator) service(name string, balancerNumber, recordNumber int) desired.Service {
	service := desired.Service{Name: name, Health: desired.Health{Type: desired.HealthTCP}}
	balancerType := pick(g, "small", "large")

	servers := g.Perm(largeLimit)[:g.IntN(limitOf(balancerType)+1)]
	slices.Sort(servers)
	for _, server := range servers {
		service.Instances = append(service.Instances, desired.Instance{Server: fmt.Sprint("s", server), Port: 80})
	}

	if !g.oneIn(3) {
		service.Balancer = &desired.Balancer{
			Provider:  pick(g, desired.ProviderHetzner, desired.ProviderNginx),
			Name:      fmt.Sprint("lb", balancerNumber),
			Port:      pick(g, 80, 81),
			Protocol:  pick(g, desired.TCP, desired.HTTPS),
			Algorithm: pick(g, "round_robin", "least_connections"),
			Hetzner:   desired.HetznerBalancer{Type: balancerType, Location: "fsn1", Private: g.oneIn(2)},
		}
		if service.Balancer.Provider == desired.ProviderNginx {
			service.NginxServers = pick(g, []string{"s0"}, []string{"s1"}, []string{"s0", "s1"})
		}
	}
	if !g.oneIn(3) {
		service.Record = &desired.DNSRecord{
			Zone:  desired.DNSZone{Name: "example.com"},
			Name:  fmt.Sprint("name", recordNumber),
			TTL:   pick(g, 60, 300),
			Types: []string{"A", "AAAA"},
			Mode:  pick(g, desired.RecordToBalancer, desired.RecordDirect, desired.RecordDirectMulti),
		}
	}
	return service
}

// editBalancers deletes or reconfigures some of the cluster's load balancers, as a person might.
func (g generator) editBalancers(providers *fakeProviders) {
	for _, title := range slices.Sorted(maps.Keys(providers.balancers)) {
		balancer := providers.balancers[title]
		if balancer.foreign || g.oneIn(3) {
			continue
		}

		if g.oneIn(5) {
			delete(providers.balancers, title)
		} else {
			balancer.BalancerConfig = g.balancerConfig(title)
		}
	}
}

func (g generator) balancerConfig(title string) BalancerConfig {
	config := BalancerConfig{Settings: BalancerSettings{
		Name:      pick(g, title, "other"),
		Type:      pick(g, "small", "large"),
		Algorithm: "round_robin",
		Disabled:  g.oneIn(4),
	}}
	limit := limitOf(config.Settings.Type)

	for _, i := range g.Perm(8)[:g.IntN(limit+1)] {
		server := fmt.Sprint("s", i)
		backend := Backend{Target: server, Server: server, Private: g.oneIn(2), Disabled: g.oneIn(3)}
		config.Backends = append(config.Backends, backend)
	}
	for _, i := range g.Perm(8)[:g.IntN(limit+1)] {
		config.Listeners = append(config.Listeners, Listener{Port: 80 + i, Protocol: "tcp", Detail: pick(g, "", "other")})
	}
	return config
}

// editRecords changes the values and the TTL of some of the cluster's records, as a person might.
func (g generator) editRecords(providers *fakeProviders) {
	strayValues := map[string]string{"A": "198.51.100.1", "AAAA": "2001:db8::ff"}
	for _, name := range slices.Sorted(maps.Keys(providers.recordSets)) {
		for i := range providers.recordSets[name] {
			set := &providers.recordSets[name][i]
			if set.Conflict != nil || g.oneIn(2) {
				continue
			}

			kept := set.Values[:g.IntN(len(set.Values)+1)]
			set.Values = SortValues(append(kept, strayValues[set.Type]))
			set.TTL = pick(g, 60, 999)
			set.Stale = g.oneIn(3)
		}
	}
}

// requireGoal checks the providers against the manual's rules. It shares no logic with Reconcile.
func requireGoal(t *testing.T, providers *fakeProviders, observed *Observation, hasForeign bool) {
	var wantedBalancers, wantedNames []string
	for i, service := range observed.Services {
		if hasForeign && meetsForeignResource(providers, service) {
			continue
		}

		var healthy []Server
		for j, instance := range service.Instances {
			server := observed.Server(instance.Server)
			if observed.Probes[i][j].Result == ProbePassed && !server.Off {
				healthy = append(healthy, server)
			}
		}

		var balancerAddresses []string
		for _, title := range balancerTitles(service) {
			requireBalancer(t, providers.balancers[title], title, service.Balancer, healthy)
			wantedBalancers = append(wantedBalancers, title)
			balancerAddresses = append(balancerAddresses, providers.balancers[title].address())
		}
		if service.Record != nil {
			name := service.Record.FullName()
			requireRecord(t, providers.recordSets[name], service.Record, healthy, balancerAddresses)
			wantedNames = append(wantedNames, name)
		}
	}
	if hasForeign {
		return
	}

	require.ElementsMatch(t, wantedBalancers, slices.Collect(maps.Keys(providers.balancers)), "nothing is left behind")
	for name, sets := range providers.recordSets {
		require.True(t, len(sets) == 0 || slices.Contains(wantedNames, name), "%s is left behind", name)
	}
}

func requireBalancer(t *testing.T, actual *fakeBalancer, title string, want *desired.Balancer, healthy []Server) {
	require.NotNil(t, actual, title)

	settings := BalancerSettings{Name: title, Type: want.Hetzner.Type, Algorithm: want.Algorithm, Epoch: 1}
	require.Equal(t, settings, actual.Settings)
	require.Equal(t, []Listener{{Port: want.Port, Protocol: string(want.Protocol)}}, actual.Listeners)

	var backends []Backend
	for _, server := range healthy {
		backends = append(backends, Backend{Target: server.Name, Server: server.Name, Private: want.Hetzner.Private})
	}
	require.ElementsMatch(t, backends, actual.Backends, title)
}

func requireRecord(t *testing.T, sets []RecordSet, want *desired.DNSRecord, healthy []Server, balancers []string) {
	var values []string
	for _, server := range healthy {
		values = append(values, server.Public)
	}
	if want.Mode == desired.RecordToBalancer && len(balancers) > 0 {
		values = balancers
	} else if want.Mode != desired.RecordDirectMulti {
		values = values[:min(1, len(values))]
	}

	require.ElementsMatch(t, values, OwnValues(sets), want.FullName())
	for _, set := range sets {
		require.Equal(t, want.TTL, set.TTL, want.FullName())
		require.False(t, set.Stale, want.FullName())
	}
}

func balancerTitles(service desired.Service) []string {
	if service.Balancer != nil && len(service.NginxServers) == 0 {
		return []string{service.Balancer.Name}
	}

	var titles []string
	for _, edge := range service.NginxServers {
		titles = append(titles, service.Balancer.Name+" on "+edge)
	}
	return titles
}

func meetsForeignResource(providers *fakeProviders, service desired.Service) bool {
	for _, title := range balancerTitles(service) {
		if balancer, ok := providers.balancers[title]; ok && balancer.foreign {
			return true
		}
	}
	if service.Record == nil {
		return false
	}

	isForeign := func(set RecordSet) bool { return set.Conflict != nil }
	return slices.ContainsFunc(providers.recordSets[service.Record.FullName()], isForeign)
}
