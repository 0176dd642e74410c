package publish

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The limits of the model's balancers, by type.
const (
	smallLimit = 3
	largeLimit = 6
)

func limitOf(kind string) int { return map[string]int{"small": smallLimit, "large": largeLimit}[kind] }

// model is a provider that takes steps one at a time, and fails the test on one that a real provider would refuse.
type model struct {
	t   *testing.T
	now time.Time
	// Balancers go by their sites' titles, and sets by their full names.
	balancers map[string]*modelBalancer
	sets      map[string][]RecordSet
	lastID    int
	// faults, if set, makes calls fail at random, also half-way.
	faults *rand.Rand
	// broken is a balancer that takes only one step of each order.
	broken string
	// ownsZone is true while there is a zone that goes with its last record.
	ownsZone bool
	writes   []string
}

type modelBalancer struct {
	BalancerConfig
	id      int
	foreign bool
}

func (b *modelBalancer) address() string { return fmt.Sprintf("203.0.%d.%d", b.id/250, b.id%250+1) }

func newModel(t *testing.T) *model {
	return &model{t: t, now: time.Unix(1e9, 0), balancers: map[string]*modelBalancer{}, sets: map[string][]RecordSet{}}
}

func (m *model) Now() time.Time { return m.now }

func (m *model) fails() bool { return m.faults != nil && m.faults.IntN(6) == 0 }

func (m *model) ReconcileBalancer(order BalancerRequest) (outcome Outcome) {
	title := LoadBalancer{Spec: order.Balancer, Edge: order.Edge.Name}.Title()
	m.retitle(order, title)
	found := m.balancers[title]
	switch {
	case m.fails():
		return Outcome{Error: "down"}
	case order.Delete && (found == nil || found.foreign || order.ID != "" && order.ID != strconv.Itoa(found.id)):
		return Outcome{}
	case order.Delete:
		if !order.DryRun {
			delete(m.balancers, title)
			m.writes = append(m.writes, "delete "+title)
		}
		return Outcome{Found: true, Changes: []Change{{Action: Delete, Kind: KindBalancer, Name: title, ID: int64(found.id)}}}
	case found != nil && found.foreign:
		return Outcome{Error: "another's"}
	}
	goal := order.Goal(func(member Member) string { return member.Server })
	goal.Settings = BalancerSettings{Name: title, Type: order.Balancer.Hetzner.Type, Algorithm: order.Balancer.Algorithm, Epoch: order.Owner.Epoch}
	goal.Listener = Listener{Port: order.Balancer.Port, Protocol: string(order.Balancer.Protocol)}
	goal.MaxBackends, goal.MaxListeners = limitOf(goal.Settings.Type), limitOf(goal.Settings.Type)
	var actual *BalancerConfig
	outcome.Found = found != nil
	if outcome.Found {
		actual = &found.BalancerConfig
	}
	for _, step := range goal.Steps(actual) {
		if order.CreateOnly && step.Verb != CreateBalancer {
			break
		}
		m.take(title, goal, step)
		outcome.MayHaveWritten, outcome.Changes, m.writes = true, []Change{{Action: Update}}, append(m.writes, title+": "+step.String())
		if m.fails() || title == m.broken {
			outcome.Error = "cut off"
			break
		}
	}
	found = m.balancers[title]
	outcome.ID, outcome.Addresses = strconv.Itoa(found.id), []string{found.address()}
	for _, backend := range found.Backends {
		outcome.Servers = append(outcome.Servers, backend.Server)
	}
	return outcome
}

// retitle finds a Hetzner balancer by its ID, whatever it is called.
func (m *model) retitle(order BalancerRequest, title string) {
	for old, b := range m.balancers {
		if order.Edge.Name == "" && !order.Delete && old != title && order.ID == strconv.Itoa(b.id) {
			delete(m.balancers, old)
			m.balancers[title] = b
			return
		}
	}
}

func (m *model) take(title string, goal BalancerGoal, step BalancerStep) {
	if step.Verb == CreateBalancer {
		m.lastID++
		m.balancers[title] = &modelBalancer{id: m.lastID, BalancerConfig: BalancerConfig{Settings: goal.Settings}}
		return
	}
	b := m.balancers[title]
	listener := slices.IndexFunc(b.Listeners, func(l Listener) bool { return l.Port == step.Listener.Port })
	backend := slices.IndexFunc(b.Backends, step.Backend.sameTarget)
	switch step.Verb {
	case RenameBalancer:
		b.Settings.Name, b.Settings.Epoch = goal.Settings.Name, goal.Settings.Epoch
	case ChangeType:
		b.Settings.Type = goal.Settings.Type
	case ChangeAlgorithm:
		b.Settings.Algorithm = goal.Settings.Algorithm
	case EnableBalancer:
		b.Settings.Disabled = false
	case AddListener:
		require.Negative(m.t, listener, step)
		b.Listeners = append(b.Listeners, step.Listener)
	case UpdateListener:
		b.Listeners[listener] = step.Listener
	case RemoveListener:
		b.Listeners = slices.Delete(b.Listeners, listener, listener+1)
	case AddBackend:
		require.Negative(m.t, backend, step)
		b.Backends = append(b.Backends, step.Backend)
	case ReplaceBackend, EnableBackend:
		b.Backends[backend] = step.Backend
	case RemoveBackend:
		b.Backends = slices.Delete(b.Backends, backend, backend+1)
	default:
		m.t.Fatalf("unexpected step: %s", step)
	}
	require.LessOrEqual(m.t, max(len(b.Backends), len(b.Listeners)), limitOf(b.Settings.Type), "%s after: %s", title, step)
}

func (m *model) ReconcileRecord(order RecordRequest) Outcome {
	if m.fails() {
		return Outcome{Error: "down"}
	}
	name := order.Record.FullName()
	if order.Delete && m.ownsZone {
		return m.removeFromOwnZone(order)
	}
	outcome := Outcome{ID: "7", Found: len(OwnValues(m.sets[name])) > 0}
	steps, err := order.Goal.Steps(m.sets[name])
	for _, step := range steps {
		require.False(m.t, slices.ContainsFunc(m.sets[name], func(set RecordSet) bool { return set.Type == step.To.Type && set.Conflict != nil }), step)
		m.sets[name], m.writes = step.Apply(m.sets[name]), append(m.writes, name+": "+step.String())
		outcome.MayHaveWritten, outcome.Changes = true, []Change{{Action: Update}}
		if m.fails() {
			err = errors.New("cut off")
			break
		}
	}
	outcome.Addresses = OwnValues(m.sets[name])
	if err != nil {
		outcome.Error = err.Error()
	}
	return outcome
}

func (m *model) removeFromOwnZone(order RecordRequest) (outcome Outcome) {
	name := order.Record.FullName()
	if len(m.sets[name]) > 0 {
		outcome.Changes = append(outcome.Changes, Change{Action: Delete, Kind: KindRecord, Name: name})
	}
	if order.LastInZone {
		outcome.Changes = append(outcome.Changes, Change{Action: Delete, Kind: KindZone, Name: order.Record.Zone.Name, ID: 7})
	}
	if !order.DryRun {
		delete(m.sets, name)
		m.ownsZone = !order.LastInZone
	}
	return outcome
}
