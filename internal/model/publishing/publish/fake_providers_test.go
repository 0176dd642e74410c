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

// The fake has two types of load balancer, "small" and "large". These limit their listeners and their backends.
const (
	smallLimit = 3
	largeLimit = 6
)

const fakeZoneID = 7

func limitOf(balancerType string) int {
	if balancerType == "small" {
		return smallLimit
	}
	return largeLimit
}

// fakeProviders keeps load balancers and records in memory. It applies steps one at a time, and fails the test on a
// step that a real provider would refuse.
type fakeProviders struct {
	t   *testing.T
	now time.Time
	// balancers are keyed by title, and recordSets by full name.
	balancers  map[string]*fakeBalancer
	recordSets map[string][]RecordSet
	lastID     int
	// faults, if set, makes calls fail at random, also partway.
	faults *rand.Rand
	// brokenBalancer names a load balancer whose requests fail after their first step.
	brokenBalancer string
	// ownsZone is true while the cluster has a zone that is deleted with its last record.
	ownsZone bool
	// writes logs every step.
	writes []string
}

type fakeBalancer struct {
	BalancerConfig
	id int
	// foreign is true if it belongs to someone else.
	foreign bool
}

func (b *fakeBalancer) address() string { return fmt.Sprintf("203.0.%d.%d", b.id/250, b.id%250+1) }

func newFakeProviders(t *testing.T) *fakeProviders {
	return &fakeProviders{
		t:          t,
		now:        time.Unix(1e9, 0),
		balancers:  map[string]*fakeBalancer{},
		recordSets: map[string][]RecordSet{},
	}
}

func (f *fakeProviders) Now() time.Time { return f.now }

func (f *fakeProviders) failsNow() bool { return f.faults != nil && f.faults.IntN(6) == 0 }

func (f *fakeProviders) ReconcileBalancer(request BalancerRequest) Outcome {
	title := LoadBalancer{Spec: request.Balancer, Edge: request.Edge.Name}.Title()
	f.findByID(request, title)
	existing := f.balancers[title]

	switch {
	case f.failsNow():
		return Outcome{Error: "down"}
	case request.Delete:
		return f.deleteBalancer(request, title)
	case existing != nil && existing.foreign:
		return Outcome{Error: "it belongs to someone else"}
	default:
		return f.updateBalancer(request, title)
	}
}

// findByID moves a Hetzner load balancer with the request's ID to the request's title, whatever it was called.
func (f *fakeProviders) findByID(request BalancerRequest, title string) {
	if request.Edge.Name != "" || request.Delete {
		return
	}
	for oldTitle, balancer := range f.balancers {
		if oldTitle != title && request.ID == strconv.Itoa(balancer.id) {
			delete(f.balancers, oldTitle)
			f.balancers[title] = balancer
			return
		}
	}
}

func (f *fakeProviders) deleteBalancer(request BalancerRequest, title string) Outcome {
	existing := f.balancers[title]
	if existing == nil || existing.foreign {
		return Outcome{}
	}
	if request.ID != "" && request.ID != strconv.Itoa(existing.id) {
		return Outcome{}
	}

	if !request.DryRun {
		delete(f.balancers, title)
		f.writes = append(f.writes, "delete "+title)
	}
	change := Change{Action: Delete, Kind: KindBalancer, Name: title, ID: int64(existing.id)}
	return Outcome{Found: true, Changes: []Change{change}}
}

func (f *fakeProviders) updateBalancer(request BalancerRequest, title string) Outcome {
	goal := request.Goal(func(member Member) string { return member.Server })
	goal.Settings = BalancerSettings{
		Name:      title,
		Type:      request.Balancer.Hetzner.Type,
		Algorithm: request.Balancer.Algorithm,
		Epoch:     request.Owner.Epoch,
	}
	goal.Listeners = []Listener{{Port: request.Balancer.Port, Protocol: string(request.Balancer.Protocol)}}
	goal.MaxBackends = limitOf(goal.Settings.Type)
	goal.MaxListeners = limitOf(goal.Settings.Type)

	var outcome Outcome
	var actual *BalancerConfig
	if existing, ok := f.balancers[title]; ok {
		outcome.Found = true
		actual = &existing.BalancerConfig
	}

	for _, step := range goal.Steps(actual) {
		if request.CreateOnly && step.Verb != CreateBalancer {
			break
		}

		f.applyStep(title, goal, step)
		f.writes = append(f.writes, title+": "+step.String())
		outcome.MayHaveWritten = true
		outcome.Changes = []Change{{Action: Update}}
		if f.failsNow() || title == f.brokenBalancer {
			outcome.Error = "connection lost"
			break
		}
	}

	balancer := f.balancers[title]
	outcome.ID = strconv.Itoa(balancer.id)
	outcome.Addresses = []string{balancer.address()}
	for _, backend := range balancer.Backends {
		outcome.Servers = append(outcome.Servers, backend.Server)
	}
	return outcome
}

func (f *fakeProviders) applyStep(title string, goal BalancerGoal, step BalancerStep) {
	if step.Verb == CreateBalancer {
		f.lastID++
		f.balancers[title] = &fakeBalancer{id: f.lastID, BalancerConfig: BalancerConfig{Settings: goal.Settings}}
		return
	}

	lb := f.balancers[title]
	listener := slices.IndexFunc(lb.Listeners, func(l Listener) bool { return l.Port == step.Listener.Port })
	backend := slices.IndexFunc(lb.Backends, step.Backend.sameTarget)
	switch step.Verb {
	case RenameBalancer:
		lb.Settings.Name = goal.Settings.Name
		lb.Settings.Epoch = goal.Settings.Epoch
	case ChangeType:
		lb.Settings.Type = goal.Settings.Type
	case ChangeAlgorithm:
		lb.Settings.Algorithm = goal.Settings.Algorithm
	case EnableBalancer:
		lb.Settings.Disabled = false
	case AddListener:
		require.Negative(f.t, listener, step)
		lb.Listeners = append(lb.Listeners, step.Listener)
	case UpdateListener:
		lb.Listeners[listener] = step.Listener
	case RemoveListener:
		lb.Listeners = slices.Delete(lb.Listeners, listener, listener+1)
	case AddBackend:
		require.Negative(f.t, backend, step)
		lb.Backends = append(lb.Backends, step.Backend)
	case ReplaceBackend, EnableBackend:
		lb.Backends[backend] = step.Backend
	case RemoveBackend:
		lb.Backends = slices.Delete(lb.Backends, backend, backend+1)
	default:
		f.t.Fatalf("unexpected step: %s", step)
	}

	count := max(len(lb.Backends), len(lb.Listeners))
	require.LessOrEqual(f.t, count, limitOf(lb.Settings.Type), "%s after: %s", title, step)
}

func (f *fakeProviders) ReconcileRecord(request RecordRequest) Outcome {
	if f.failsNow() {
		return Outcome{Error: "down"}
	}
	if request.Delete && f.ownsZone {
		return f.deleteFromOwnZone(request)
	}

	name := request.Record.FullName()
	outcome := Outcome{ID: strconv.Itoa(fakeZoneID), Found: len(OwnValues(f.recordSets[name])) > 0}
	steps, err := request.Goal.Steps(f.recordSets[name])
	for _, step := range steps {
		isOverwritten := func(set RecordSet) bool { return set.Type == step.To.Type && set.Conflict != nil }
		require.False(f.t, slices.ContainsFunc(f.recordSets[name], isOverwritten), step)

		f.recordSets[name] = step.Apply(f.recordSets[name])
		f.writes = append(f.writes, name+": "+step.String())
		outcome.MayHaveWritten = true
		outcome.Changes = []Change{{Action: Update}}
		if f.failsNow() {
			err = errors.New("connection lost")
			break
		}
	}

	outcome.Addresses = OwnValues(f.recordSets[name])
	if err != nil {
		outcome.Error = err.Error()
	}
	return outcome
}

func (f *fakeProviders) deleteFromOwnZone(request RecordRequest) Outcome {
	name := request.Record.FullName()

	var changes []Change
	if len(f.recordSets[name]) > 0 {
		changes = append(changes, Change{Action: Delete, Kind: KindRecord, Name: name})
	}
	if request.LastInZone {
		changes = append(changes, Change{Action: Delete, Kind: KindZone, Name: request.Record.Zone.Name, ID: fakeZoneID})
	}

	if !request.DryRun {
		delete(f.recordSets, name)
		f.ownsZone = !request.LastInZone
	}
	return Outcome{Changes: changes}
}
