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

// members returns one member for each place, which is written POOL/DOMAIN. The pool "cp" has the control planes.
func members(limit dag.Limit, places ...string) []Member {
	var all []Member
	for _, place := range places {
		pool, domain, _ := strings.Cut(place, "/")
		all = append(all, Member{Pool: pool, Domain: domain, ControlPlane: pool == "cp", Limit: limit})
	}
	return all
}

// batchesOf returns the batches of a rollout in which every server requests a slot at once, and succeeds.
func batchesOf(members []Member) [][]int {
	var state State
	for server, member := range members {
		state.RequestSlot(server, member)
	}

	var batches [][]int
	for {
		batch := state.Grant(&Review{})
		if len(batch) == 0 {
			return batches
		}
		batches = append(batches, batch)
		for _, server := range batch {
			state.ReleaseSlot(server, false)
		}
	}
}

func TestBatchesFollowTheLimits(t *testing.T) {
	two := dag.Limit{Count: 2}
	half := dag.Limit{Percent: 50}
	all := dag.Limit{Percent: 100}

	tests := map[string]struct {
		members []Member
		want    [][]int
	}{
		"in the order of the spec":     {members(two, "", "", "", "", ""), [][]int{{0, 1}, {2, 3}, {4}}},
		"a percentage rounds down":     {members(half, "", "", "", "", ""), [][]int{{0, 1}, {2, 3}, {4}}},
		"a percentage is at least one": {members(dag.Limit{Percent: 1}, "", ""), [][]int{{0}, {1}}},
		"spread over failure domains":  {members(two, "/a", "/a", "/a", "/b"), [][]int{{0, 3}, {1}, {2}}},
		"all at once":                  {members(all, "/a", "/a", "/a", "/b"), [][]int{{0, 3, 1, 2}}},
		"a percentage is of each pool": {members(half, "x", "x", "y", "y", "y", "y"), [][]int{{0, 2, 3}, {1, 4, 5}}},
		"control planes go alone":      {members(all, "w", "cp", "w", "cp"), [][]int{{1}, {3}, {0, 2}}},
		"the strictest limit holds": {
			slices.Concat(members(dag.Limit{Count: 1}, ""), members(all, "", "")),
			[][]int{{0}, {1, 2}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, batchesOf(test.members))
		})
	}
}

func TestRandomRolloutsKeepTheirLimitsAndFinish(t *testing.T) {
	for seed := range uint64(1000) {
		checkRandomRollout(t, seed)
	}
}

// checkRandomRollout lets servers request and release slots in a random order, and some of them fail.
func checkRandomRollout(t *testing.T, seed uint64) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	limit := dag.Limit{Count: 1 + random.IntN(4), MaxFailures: random.IntN(30)}
	members := make([]Member, 1+random.IntN(20))
	for i := range members {
		members[i] = Member{Domain: strconv.Itoa(random.IntN(3)), ControlPlane: random.IntN(6) == 0, Limit: limit}
	}

	var (
		state            State
		holding          []int
		served, failures int
		batchIsClosed    bool
	)
	toRequest := random.Perm(len(members))
	for len(toRequest)+len(holding) > 0 {
		if len(holding) == 0 || (len(toRequest) > 0 && random.IntN(2) == 0) {
			state.RequestSlot(toRequest[0], members[toRequest[0]])
			toRequest = toRequest[1:]
		} else {
			failed := random.IntN(4) == 0
			if failed {
				failures++
			}
			state.ReleaseSlot(holding[0], failed)
			holding = holding[1:]
			batchIsClosed = len(holding) > 0
		}

		granted := state.Grant(&Review{})
		if batchIsClosed || failures > limit.MaxFailures {
			require.Empty(t, granted, "seed %d: granted into a closed batch, or after too many failures", seed)
		}
		holding = append(holding, granted...)
		served += len(granted)

		require.LessOrEqual(t, len(holding), limit.Count, "seed %d", seed)
		if slices.ContainsFunc(holding, func(i int) bool { return members[i].ControlPlane }) {
			require.Len(t, holding, 1, "seed %d: a control plane shares its batch", seed)
		}
	}

	if failures <= limit.MaxFailures {
		require.Equal(t, len(members), served, "seed %d", seed)
	}
}
