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

// host is an instance of one service. An apply changes it if it has another release, or its last change has failed.
type host struct {
	release           string
	unhealthy, failed bool
}

// fleet plays applies. breaks has the servers on which the release "bad" fails.
type fleet struct {
	t      *testing.T
	random *rand.Rand
	hosts  []host
	limit  dag.Limit
	breaks func(server int) bool
	// slow makes some servers ask late.
	slow bool
}

func (f *fleet) review(done, failed map[int]bool) *Review {
	service, servers := Service{Name: "web"}, []Server{}
	for i, h := range f.hosts {
		servers = append(servers, Server{Name: fmt.Sprint("s", i), Selected: true, FailedBefore: h.failed, Done: done[i], Failed: failed[i]})
		if h.unhealthy {
			service.Down, service.Unhealthy = append(service.Down, i), append(service.Unhealthy, i)
		} else {
			service.Healthy = append(service.Healthy, i)
		}
	}
	return new(NewReview(servers, []Service{service}, nil))
}

// apply lets the servers ask in a random order. It returns the batches, and why it stopped.
func (f *fleet) apply(release string) (batches [][]int, stopped string) {
	var s State
	done, failed, unasked := map[int]bool{}, map[int]bool{}, f.random.Perm(len(f.hosts))
	for len(unasked) > 0 || s.Waiting() > 0 {
		for ; len(unasked) > 0 && (!f.slow || f.random.IntN(3) > 0); unasked = unasked[1:] {
			i := unasked[0]
			done[i] = f.hosts[i].release == release && !f.hosts[i].failed
			if !done[i] {
				s.Ask(i, Member{Limit: f.limit})
			}
		}
		review := f.review(done, failed)
		batch := s.Grant(review)
		if len(batch) == 0 && s.Waiting() > 0 {
			hold := s.Hold(review)
			if hold.Final {
				return batches, hold.Reason
			}
			require.NotEmpty(f.t, unasked, "it would wait for ever")
		}
		if len(batch) == 0 {
			continue
		}
		healthy := review.Services[0].Healthy
		spared := slices.ContainsFunc(healthy, func(i int) bool { return !slices.Contains(batch, i) })
		require.True(f.t, spared || len(healthy) == 0 || len(f.hosts) == 1, "the last healthy instance was taken down")
		for _, i := range batch {
			done[i], failed[i] = true, release == "bad" && f.breaks(i)
			f.hosts[i] = host{release: release, unhealthy: failed[i], failed: failed[i]}
			s.Leave(i, failed[i])
		}
		batches = append(batches, batch)
		if s.Stopped {
			return batches, "max_failures"
		}
	}
	return batches, ""
}

func (f *fleet) harmed() (servers []int) {
	for i, h := range f.hosts {
		if h.unhealthy {
			servers = append(servers, i)
		}
	}
	return servers
}

func TestTryingAgainHarmsNoMoreServers(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		limits := []dag.Limit{{Count: 1}, {Count: 1 + random.IntN(4)}, {Percent: 25}, {Percent: 100}}
		f := &fleet{t: t, random: random, hosts: make([]host, 2+random.IntN(9)), limit: limits[random.IntN(4)]}
		f.slow = random.IntN(2) == 0
		f.limit.MaxFailures = random.IntN(2) * random.IntN(12)
		unlucky := random.Uint64() | random.Uint64()
		f.breaks = func(server int) bool { return unlucky&(1<<server) != 0 }

		f.apply("bad")
		harmed := f.harmed()
		for range 3 {
			f.apply("bad")
			require.Equal(t, harmed, f.harmed(), "seed %d", seed)
		}
		batches, stopped := f.apply("good")
		require.Empty(t, stopped, "seed %d", seed)
		require.Empty(t, f.harmed(), "seed %d", seed)
		require.ElementsMatch(t, harmed, slices.Concat(batches...)[:len(harmed)], "seed %d: they are repaired first", seed)
	}
}

func TestHealthShapesTheBatches(t *testing.T) {
	down, current := host{unhealthy: true}, host{release: "good", unhealthy: true}
	for name, c := range map[string]struct {
		hosts   []host
		limit   dag.Limit
		want    [][]int
		stopped string
	}{
		"all at once spares one":         {[]host{{}, {}, {}}, dag.Limit{Percent: 100}, [][]int{{0, 1}, {2}}, ""},
		"an only instance changes":       {[]host{{}}, dag.Limit{Percent: 100}, [][]int{{0}}, ""},
		"the unhealthy go first":         {[]host{{}, {}, down}, dag.Limit{Count: 2}, [][]int{{2}, {0, 1}}, ""},
		"even if none is healthy":        {[]host{down, down}, dag.Limit{Count: 1}, [][]int{{0}, {1}}, ""},
		"but after those that failed":    {[]host{down, {failed: true}, {}}, dag.Limit{Count: 2}, [][]int{{1}, {0}, {2}}, ""},
		"unless that one alone serves":   {[]host{down, {failed: true}}, dag.Limit{Count: 2}, [][]int{{0}, {1}}, ""},
		"one that stays unhealthy":       {[]host{{}, {}, current}, dag.Limit{Count: 1}, nil, "than max_failures allows (s2)"},
		"and that max_failures allows":   {[]host{{}, {}, current}, dag.Limit{Count: 2, MaxFailures: 1}, [][]int{{0}, {1}}, ""},
		"the last healthy one is spared": {[]host{{}, current}, dag.Limit{Count: 1, MaxFailures: 9}, nil, "last healthy instance of service web; repair it on s1"},
	} {
		f := &fleet{t: t, random: rand.New(rand.NewPCG(0, 0)), hosts: c.hosts, limit: c.limit}
		batches, stopped := f.apply("good")
		assert.Equal(t, c.want, batches, name)
		assert.Contains(t, stopped, c.stopped, name)
		assert.Equal(t, c.stopped == "", stopped == "", name)
	}
}

func TestAnUnhealthyServerCountsOnlyWhereItMatters(t *testing.T) {
	services := []Service{{Name: "web", Healthy: []int{0, 1}, Down: []int{2}, Unhealthy: []int{2}}}
	grants := func(server int, selected bool) bool {
		var s State
		s.Ask(server, Member{})
		servers := []Server{{Selected: true}, {Selected: true}, {Selected: selected, Done: true}, {Selected: true}}
		return len(s.Grant(new(NewReview(servers, services, nil)))) > 0
	}
	assert.False(t, grants(0, true))
	assert.True(t, grants(0, false), "it is left out of the run")
	assert.True(t, grants(3, true), "they share no service")
}

func TestOnlyWhatAFailedStepNeedsGoesBeforeIt(t *testing.T) {
	const database, everyApp = 0, 1
	waiting := func(steps ...dag.Step) Server {
		statuses := slices.Repeat([]dag.Status{dag.Waiting}, len(steps))
		return Server{Selected: true, Prepared: true, WantsTurn: true, Steps: steps, Statuses: statuses}
	}
	app := []dag.Step{{Task: "app", Awaits: []int{database}, ReportsTo: []int{everyApp}}, {Task: "smoke", Awaits: []int{everyApp}}}
	servers := []Server{waiting(app...), waiting(app...), waiting(dag.Step{Task: "db", ReportsTo: []int{database}})}
	servers[1].Name, servers[1].FailedBefore, servers[1].FailedSteps, servers[1].WantsTurn = "failed", true, []int{0}, false
	var s State
	s.Ask(0, Member{})
	s.Ask(2, Member{})
	assert.Equal(t, []int{2}, s.Grant(new(NewReview(servers, nil, nil))))
	s.Leave(2, false)

	review := new(NewReview(servers, nil, dag.BarrierResults{{Barrier: database, Open: true}}))
	assert.Empty(t, s.Grant(review))
	assert.Equal(t, Hold{Reason: "failed to be repaired, before any other server changes"}, s.Hold(review))

	servers[1].Prepared, servers[1].Gateways = false, []string{"gateway"}
	servers[0].Name, servers[0].Prepared = "gateway", false
	assert.Equal(t, []int{0}, NewReview(servers, nil, nil).BeforeRetrying)
}
