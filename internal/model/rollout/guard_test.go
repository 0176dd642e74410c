package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// host runs one instance of the service "web". An apply changes it if it has another release, or its last
// change failed.
type host struct {
	release   string
	unhealthy bool
	failed    bool
}

// simulation plays applies against some hosts.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	hosts  []host
	limit  dag.Limit
	// breaks reports whether the release "bad" fails on a server.
	breaks func(server int) bool
	// hasLateRequests makes some servers request their slot only after a batch has been granted.
	hasLateRequests bool

	// done and failed describe the apply under way.
	done   map[int]bool
	failed map[int]bool
}

// apply lets the servers request slots in a random order. It returns the batches, and why the rollout stopped.
func (s *simulation) apply(release string) (batches [][]int, stopReason string) {
	var state State
	s.done = map[int]bool{}
	s.failed = map[int]bool{}

	toRequest := s.random.Perm(len(s.hosts))
	for len(toRequest) > 0 || state.WaitingCount() > 0 {
		toRequest = s.requestSlots(&state, toRequest, release)

		review := s.review()
		batch := state.Grant(review)
		if len(batch) == 0 && state.WaitingCount() > 0 {
			blocker := state.Blocker(review)
			if blocker.Permanent {
				return batches, blocker.Reason
			}
			require.NotEmpty(s.t, toRequest, "the rollout would wait for ever")
		}
		if len(batch) == 0 {
			continue
		}

		s.requireServiceStaysUp(review, batch)
		for _, i := range batch {
			failed := release == "bad" && s.breaks(i)
			s.done[i] = true
			s.failed[i] = failed
			s.hosts[i] = host{release: release, unhealthy: failed, failed: failed}
			state.ReleaseSlot(i, failed)
		}
		batches = append(batches, batch)
		if state.Stopped {
			return batches, "max_failures"
		}
	}
	return batches, ""
}

// requestSlots queues the servers that need a change, and returns those that are late.
func (s *simulation) requestSlots(state *State, servers []int, release string) []int {
	for position, i := range servers {
		if s.hasLateRequests && s.random.IntN(3) == 0 {
			return servers[position:]
		}
		s.done[i] = s.hosts[i].release == release && !s.hosts[i].failed
		if !s.done[i] {
			state.RequestSlot(i, Member{Limit: s.limit})
		}
	}
	return nil
}

func (s *simulation) review() *Review {
	service := Service{Name: "web"}
	var servers []Server
	for i, h := range s.hosts {
		servers = append(servers, Server{
			Name:         fmt.Sprint("s", i),
			Selected:     true,
			FailedBefore: h.failed,
			Done:         s.done[i],
			Failed:       s.failed[i],
		})
		if h.unhealthy {
			service.Down = append(service.Down, i)
			service.Unhealthy = append(service.Unhealthy, i)
		} else {
			service.Healthy = append(service.Healthy, i)
		}
	}
	return new(NewReview(servers, []Service{service}, nil))
}

func (s *simulation) requireServiceStaysUp(review *Review, batch []int) {
	healthy := review.Services[0].Healthy
	if len(healthy) == 0 || len(s.hosts) == 1 {
		return
	}
	sparesOne := slices.ContainsFunc(healthy, func(i int) bool { return !slices.Contains(batch, i) })
	require.True(s.t, sparesOne, "the last healthy instance was taken down")
}

func (s *simulation) unhealthyServers() []int {
	var servers []int
	for i, h := range s.hosts {
		if h.unhealthy {
			servers = append(servers, i)
		}
	}
	return servers
}

func TestRepeatingABadApplyHarmsNoMoreServers(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		limits := []dag.Limit{{Count: 1}, {Count: 1 + random.IntN(4)}, {Percent: 25}, {Percent: 100}}
		sim := &simulation{
			t:               t,
			random:          random,
			hosts:           make([]host, 2+random.IntN(9)),
			limit:           limits[random.IntN(4)],
			hasLateRequests: random.IntN(2) == 0,
		}
		sim.limit.MaxFailures = random.IntN(2) * random.IntN(12)
		unlucky := random.Uint64()
		unlucky |= random.Uint64()
		sim.breaks = func(server int) bool { return unlucky&(1<<server) != 0 }

		sim.apply("bad")
		harmed := sim.unhealthyServers()
		for range 3 {
			sim.apply("bad")
			require.Equal(t, harmed, sim.unhealthyServers(), "seed %d", seed)
		}

		batches, stopReason := sim.apply("good")
		require.Empty(t, stopReason, "seed %d", seed)
		require.Empty(t, sim.unhealthyServers(), "seed %d", seed)
		changedFirst := slices.Concat(batches...)[:len(harmed)]
		require.ElementsMatch(t, harmed, changedFirst, "seed %d: the harmed servers are repaired first", seed)
	}
}

func TestHealthShapesTheBatches(t *testing.T) {
	var (
		healthy      = host{}
		failedBefore = host{failed: true}
		unhealthy    = host{unhealthy: true}
		// staysUnhealthy has the new release already, so the apply does not repair it.
		staysUnhealthy = host{release: "good", unhealthy: true}
	)
	tests := map[string]struct {
		hosts      []host
		limit      dag.Limit
		want       [][]int
		stopReason string
	}{
		"one instance is spared even if all may change at once": {
			hosts: []host{healthy, healthy, healthy},
			limit: dag.Limit{Percent: 100},
			want:  [][]int{{0, 1}, {2}},
		},
		"the only instance of a service changes": {
			hosts: []host{healthy},
			limit: dag.Limit{Percent: 100},
			want:  [][]int{{0}},
		},
		"unhealthy servers go first": {
			hosts: []host{healthy, healthy, unhealthy},
			limit: dag.Limit{Count: 2},
			want:  [][]int{{2}, {0, 1}},
		},
		"unhealthy servers change even if none is healthy": {
			hosts: []host{unhealthy, unhealthy},
			limit: dag.Limit{Count: 1},
			want:  [][]int{{0}, {1}},
		},
		"a server that failed before goes before the unhealthy ones": {
			hosts: []host{unhealthy, failedBefore, healthy},
			limit: dag.Limit{Count: 2},
			want:  [][]int{{1}, {0}, {2}},
		},
		"a server that failed before waits if it alone serves": {
			hosts: []host{unhealthy, failedBefore},
			limit: dag.Limit{Count: 2},
			want:  [][]int{{0}, {1}},
		},
		"a server that stays unhealthy stops the rollout": {
			hosts:      []host{healthy, healthy, staysUnhealthy},
			limit:      dag.Limit{Count: 1},
			stopReason: "than max_failures allows (s2)",
		},
		"max_failures can allow for a server that stays unhealthy": {
			hosts: []host{healthy, healthy, staysUnhealthy},
			limit: dag.Limit{Count: 2, MaxFailures: 1},
			want:  [][]int{{0}, {1}},
		},
		"max_failures never gives up the last healthy instance": {
			hosts:      []host{healthy, staysUnhealthy},
			limit:      dag.Limit{Count: 1, MaxFailures: 9},
			stopReason: "last healthy instance of service web; repair it on s1",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			sim := &simulation{t: t, random: rand.New(rand.NewPCG(0, 0)), hosts: test.hosts, limit: test.limit}

			batches, stopReason := sim.apply("good")

			assert.Equal(t, test.want, batches)
			if test.stopReason == "" {
				assert.Empty(t, stopReason)
			} else {
				assert.Contains(t, stopReason, test.stopReason)
			}
		})
	}
}

func TestAnUnhealthyServerCountsOnlyAgainstItsOwnServices(t *testing.T) {
	services := []Service{{Name: "web", Healthy: []int{0, 1}, Down: []int{2}, Unhealthy: []int{2}}}

	tests := map[string]struct {
		requester           int
		unhealthyIsSelected bool
		wantGranted         bool
	}{
		"it shares a service":       {requester: 0, unhealthyIsSelected: true, wantGranted: false},
		"it is left out of the run": {requester: 0, unhealthyIsSelected: false, wantGranted: true},
		"it shares no service":      {requester: 3, unhealthyIsSelected: true, wantGranted: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			servers := slices.Repeat([]Server{{Selected: true}}, 4)
			servers[2] = Server{Selected: test.unhealthyIsSelected, Done: true}
			var state State
			state.RequestSlot(test.requester, Member{})

			granted := state.Grant(new(NewReview(servers, services, nil)))

			assert.Equal(t, test.wantGranted, len(granted) > 0)
		})
	}
}

func TestOnlyThePrerequisitesOfAFailedStepChangeBeforeIt(t *testing.T) {
	const databaseBarrier, appBarrier = 0, 1
	queued := func(name string, steps ...dag.Step) Server {
		return Server{
			Name:         name,
			Selected:     true,
			TasksStarted: true,
			WantsSlot:    true,
			Steps:        steps,
			Statuses:     slices.Repeat([]dag.Status{dag.Waiting}, len(steps)),
		}
	}
	app := dag.Step{Task: "app", Awaits: []int{databaseBarrier}, ReportsTo: []int{appBarrier}}
	smoke := dag.Step{Task: "smoke", Awaits: []int{appBarrier}}
	database := dag.Step{Task: "db", ReportsTo: []int{databaseBarrier}}

	servers := []Server{queued("web-1", app, smoke), queued("web-2", app, smoke), queued("db-1", database)}
	servers[1].FailedBefore = true
	servers[1].FailedSteps = []int{0}
	servers[1].WantsSlot = false

	var state State
	state.RequestSlot(0, Member{})
	state.RequestSlot(2, Member{})
	assert.Equal(t, []int{2}, state.Grant(new(NewReview(servers, nil, nil))), "the database goes first")
	state.ReleaseSlot(2, false)

	review := new(NewReview(servers, nil, dag.BarrierResults{{Barrier: databaseBarrier, Open: true}}))
	assert.Empty(t, state.Grant(review), "web-1 waits for the retry on web-2")
	assert.Equal(t, Blocker{Reason: "web-2 to be repaired, before any other server changes"}, state.Blocker(review))
}

func TestAGatewayIsAPrerequisiteOfAServerThatHasNotBeenReached(t *testing.T) {
	servers := []Server{
		{Name: "bastion", Selected: true, WantsSlot: true},
		{Name: "web", Selected: true, FailedBefore: true, Gateways: []string{"bastion"}},
	}
	assert.Equal(t, []int{0}, NewReview(servers, nil, nil).BeforeRetrying)
}
