package rollout

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// batches lets every server ask at once and succeed.
func batches(members ...Member) (all [][]int) {
	var s State
	for server, member := range members {
		s.Ask(server, member)
	}
	for batch := s.Grant(&Review{}); len(batch) > 0; batch = s.Grant(&Review{}) {
		all = append(all, batch)
		for _, server := range batch {
			s.Leave(server, false)
		}
	}
	return all
}

func TestBatches(t *testing.T) {
	two, half, all := dag.Limit{Count: 2}, dag.Limit{Percent: 50}, dag.Limit{Percent: 100}
	in := func(limit dag.Limit, places ...string) (members []Member) {
		for _, place := range places {
			pool, domain, _ := strings.Cut(place, "/")
			members = append(members, Member{Pool: pool, Domain: domain, ControlPlane: pool == "cp", Limit: limit})
		}
		return members
	}
	for name, c := range map[string]struct {
		members []Member
		want    [][]int
	}{
		"listed order":             {in(two, "", "", "", "", ""), [][]int{{0, 1}, {2, 3}, {4}}},
		"a percentage rounds down": {in(half, "", "", "", "", ""), [][]int{{0, 1}, {2, 3}, {4}}},
		"but not to nothing":       {in(dag.Limit{Percent: 1}, "", ""), [][]int{{0}, {1}}},
		"spread":                   {in(two, "/a", "/a", "/a", "/b"), [][]int{{0, 3}, {1}, {2}}},
		"all at once":              {in(all, "/a", "/a", "/a", "/b"), [][]int{{0, 3, 1, 2}}},
		"of each pool":             {in(half, "x", "x", "y", "y", "y", "y"), [][]int{{0, 2, 3}, {1, 4, 5}}},
		"control planes alone":     {in(all, "w", "cp", "w", "cp"), [][]int{{1}, {3}, {0, 2}}},
		"the strictest limit":      {append(in(dag.Limit{Count: 1}, ""), in(all, "", "")...), [][]int{{0}, {1, 2}}},
	} {
		assert.Equal(t, c.want, batches(c.members...), name)
	}
}

func TestRandomRolloutsKeepTheirLimitsAndFinish(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := dag.Limit{Count: 1 + random.IntN(4), MaxFailures: random.IntN(30)}
		members := make([]Member, 1+random.IntN(20))
		var s State
		for i := range members {
			members[i] = Member{Domain: strconv.Itoa(random.IntN(3)), ControlPlane: random.IntN(6) == 0, Limit: limit}
		}
		unasked, holding, served, failures, closed := random.Perm(len(members)), []int(nil), 0, 0, false
		for len(unasked)+len(holding) > 0 {
			if len(holding) == 0 || len(unasked) > 0 && random.IntN(2) == 0 {
				s.Ask(unasked[0], members[unasked[0]])
				unasked = unasked[1:]
			} else {
				failed := random.IntN(4) == 0
				s.Leave(holding[0], failed)
				if failed {
					failures++
				}
				holding = holding[1:]
				closed = len(holding) > 0
			}
			granted := s.Grant(&Review{})
			require.False(t, len(granted) > 0 && (closed || failures > limit.MaxFailures), "seed %d: granted into a closing batch, or after too many failures", seed)
			holding, served = append(holding, granted...), served+len(granted)
			require.LessOrEqual(t, len(holding), limit.Count, "seed %d", seed)
			require.False(t, len(holding) > 1 && slices.ContainsFunc(holding, func(i int) bool { return members[i].ControlPlane }), "seed %d", seed)
		}
		require.True(t, served == len(members) || failures > limit.MaxFailures, "seed %d", seed)
	}
}
