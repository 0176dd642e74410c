package publish

import (
	"encoding/json"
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

type dice struct{ *rand.Rand }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) chance(in int) bool { return d.IntN(in) == 0 }

func addressOf(server int) string {
	if server%3 == 2 {
		return fmt.Sprintf("2001:db8::%d", server)
	}
	return fmt.Sprintf("192.0.2.%d", 12-server)
}

// survey draws services that share a few names, so that one plan takes over what another has left.
func (d dice) survey(results ...ProbeResult) *Observation {
	survey, balancers, records := &Observation{}, d.Perm(4), d.Perm(4)
	for i := range largeLimit {
		survey.Servers = append(survey.Servers, Server{Name: fmt.Sprint("s", i), Public: addressOf(i), Off: i > 1 && d.chance(10)})
	}
	for i := range 3 {
		if d.chance(4) {
			continue
		}
		service, kind := desired.Service{Name: fmt.Sprint("service", i), Health: desired.Health{Type: desired.HealthTCP}}, pick(d, "small", "large")
		var probes []Probe
		for _, server := range slices.Sorted(slices.Values(d.Perm(largeLimit)[:d.IntN(limitOf(kind)+1)])) {
			service.Instances, probes = append(service.Instances, desired.Instance{Server: fmt.Sprint("s", server), Port: 80}), append(probes, Probe{Result: pick(d, results...)})
		}
		if !d.chance(3) {
			service.Balancer = &desired.Balancer{
				Provider: pick(d, desired.ProviderHetzner, desired.ProviderNginx), Name: fmt.Sprint("lb", balancers[i]), Port: pick(d, 80, 81), Protocol: pick(d, desired.TCP, desired.HTTPS),
				Algorithm: pick(d, "round_robin", "least_connections"), Hetzner: desired.HetznerBalancer{Type: kind, Location: "fsn1", Private: d.chance(2)},
			}
			if service.Balancer.Provider == desired.ProviderNginx {
				service.NginxServers = pick(d, []string{"s0"}, []string{"s1"}, []string{"s0", "s1"})
			}
		}
		if !d.chance(3) {
			service.Record = &desired.DNSRecord{
				Zone: desired.DNSZone{Name: "example.com"}, Name: fmt.Sprint("name", records[i]), TTL: pick(d, 60, 300), Types: []string{"A", "AAAA"},
				Mode: pick(d, desired.RecordToBalancer, desired.RecordDirect, desired.RecordDirectMulti),
			}
		}
		survey.Services, survey.Probes = append(survey.Services, service), append(survey.Probes, probes)
	}
	return survey
}

// meddle does what people do by hand to what Slipway has made.
func (d dice) meddle(m *model) {
	for _, title := range slices.Sorted(maps.Keys(m.balancers)) {
		b := m.balancers[title]
		switch {
		case b.foreign || d.chance(3):
		case d.chance(5):
			delete(m.balancers, title)
		default:
			b.BalancerConfig = BalancerConfig{Settings: BalancerSettings{Name: pick(d, title, "other"), Type: pick(d, "small", "large"), Algorithm: "round_robin", Disabled: d.chance(4)}}
			for _, i := range d.Perm(8)[:d.IntN(limitOf(b.Settings.Type)+1)] {
				b.Backends = append(b.Backends, Backend{Target: fmt.Sprint("s", i), Server: fmt.Sprint("s", i), Private: d.chance(2), Disabled: d.chance(3)})
			}
			for _, i := range d.Perm(8)[:d.IntN(limitOf(b.Settings.Type)+1)] {
				b.Listeners = append(b.Listeners, Listener{Port: 80 + i, Protocol: "tcp", Detail: pick(d, "", "other")})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.sets)) {
		for i := range m.sets[name] {
			set := &m.sets[name][i]
			if set.Conflict == nil && d.chance(2) {
				extra := map[string]string{"A": "198.51.100.1", "AAAA": "2001:db8::ff"}[set.Type]
				set.TTL, set.Stale, set.Values = pick(d, 60, 999), d.chance(3), SortValues(append(set.Values[:d.IntN(len(set.Values)+1)], extra))
			}
		}
	}
}

// requireGoal is written from the manual, and shares nothing with the pass.
func requireGoal(t *testing.T, m *model, survey *Observation, clashes bool) {
	wantedBalancers, wantedNames := []string{}, []string{}
	for i, service := range survey.Services {
		var healthy, values, fronts []string
		for j, instance := range service.Instances {
			machine := survey.Server(instance.Server)
			if survey.Probes[i][j].Result == ProbePassed && !machine.Off {
				healthy, values = append(healthy, instance.Server), append(values, machine.Public)
			}
		}
		if clashes && clash(m, service) {
			continue
		}
		for _, title := range titles(service) {
			b, wanted := m.balancers[title], service.Balancer
			require.NotNil(t, b, title)
			require.Equal(t, BalancerSettings{Name: title, Type: wanted.Hetzner.Type, Algorithm: wanted.Algorithm, Epoch: 1}, b.Settings)
			require.Equal(t, []Listener{{Port: wanted.Port, Protocol: string(wanted.Protocol)}}, b.Listeners)
			var backends []Backend
			for _, server := range healthy {
				backends = append(backends, Backend{Target: server, Server: server, Private: wanted.Hetzner.Private})
			}
			require.ElementsMatch(t, backends, b.Backends, title)
			wantedBalancers, fronts = append(wantedBalancers, title), append(fronts, b.address())
		}
		record := service.Record
		if record != nil {
			if record.Mode == desired.RecordToBalancer && len(fronts) > 0 {
				values = fronts
			} else if record.Mode != desired.RecordDirectMulti {
				values = values[:min(1, len(values))]
			}
			require.ElementsMatch(t, values, OwnValues(m.sets[record.FullName()]), record.FullName())
			for _, set := range m.sets[record.FullName()] {
				require.True(t, set.TTL == record.TTL && !set.Stale, record.FullName())
			}
			wantedNames = append(wantedNames, record.FullName())
		}
	}
	if clashes {
		return
	}
	require.ElementsMatch(t, wantedBalancers, slices.Collect(maps.Keys(m.balancers)), "nothing is left behind")
	for name, sets := range m.sets {
		require.True(t, len(sets) == 0 || slices.Contains(wantedNames, name), "%s is left behind", name)
	}
}

func titles(service desired.Service) (all []string) {
	if service.Balancer != nil && len(service.NginxServers) == 0 {
		return []string{service.Balancer.Name}
	}
	for _, edge := range service.NginxServers {
		all = append(all, service.Balancer.Name+" on "+edge)
	}
	return all
}

func clash(m *model, service desired.Service) bool {
	return slices.ContainsFunc(titles(service), func(title string) bool { return m.balancers[title] != nil && m.balancers[title].foreign }) ||
		service.Record != nil && slices.ContainsFunc(m.sets[service.Record.FullName()], func(set RecordSet) bool { return set.Conflict != nil })
}

// Each seed lives through some plans with outages, drains and meddling. Then one pass must reach the goal, and a second change nothing.
func TestOnePassReachesTheGoalFromAnyState(t *testing.T) {
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d, m := dice{rand.New(rand.NewPCG(seed, 6))}, newModel(t)
			clashes := d.chance(4)
			theirs := []RecordSet{{Type: pick(d, "A", "CNAME"), Values: []string{"198.51.100.9"}, Conflict: errors.New("another's")}}
			if clashes {
				m.balancers["lb0"], m.sets["name0.example.com"] = &modelBalancer{foreign: true}, slices.Clone(theirs)
			}
			state := &State{Owner: ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}}
			m.faults = d.Rand
			last := d.survey(ProbePassed, ProbePassed, ProbeFailed)
			for range d.IntN(5) {
				survey := pick(d, last, d.survey(ProbePassed, ProbePassed, ProbeFailed, ProbeTimedOut, ""))
				state.Prepare(survey.Services, "credentials", m)
				if d.chance(4) {
					continue
				}
				state.Switch(Source{Desired: "plan", Credentials: pick(d, state.Credentials, "credentials", "rotated")}, nil)
				if d.chance(3) {
					state.AddDrainMark(DrainMark{Server: pick(d, "s0", "s3"), Nonce: "run", Permanent: d.chance(2)})
				}
				state.Reconcile(survey, m, false)
				d.meddle(m)
				m.now, state = m.now.Add(time.Minute), throughJSON(t, state)
			}
			survey := last
			survey.EndedRuns, m.faults, m.writes = []string{"run"}, nil, nil
			state.Switch(Source{Desired: "plan", Credentials: "credentials"}, nil)
			report := state.Reconcile(survey, m, false)
			require.True(t, clashes || len(report.Errors) == 0, report.Errors)
			requireGoal(t, m, survey, clashes)

			first := strings.Join(m.writes, "\n")
			m.writes = nil
			require.Empty(t, state.Reconcile(survey, m, false).Changes)
			require.Empty(t, m.writes, "after:\n%s", first)

			state.Switch(Source{}, nil)
			state.Reconcile(&Observation{}, m, false)
			require.True(t, state.IsIdle())
			if clashes {
				require.Equal(t, &modelBalancer{foreign: true}, m.balancers["lb0"])
				require.Equal(t, theirs, m.sets["name0.example.com"])
				delete(m.balancers, "lb0")
				delete(m.sets, "name0.example.com")
			}
			requireGoal(t, m, &Observation{}, false)
		})
	}
}

// throughJSON is what continuing as new does.
func throughJSON(t *testing.T, state *State) *State {
	encoded, err := json.Marshal(state)
	require.NoError(t, err)
	var decoded State
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return &decoded
}
