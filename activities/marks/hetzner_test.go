package marks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestOfCopiesThatMarkTheProjectTogetherOneWins(t *testing.T) {
	f := newFixture(t)
	var last ownership.Mark
	for round := range 10 {
		copies := []*hetznerMarks{f.readHetzner(), f.readHetzner(), f.readHetzner()}
		winners := make(chan ownership.Mark, len(copies))
		var writers sync.WaitGroup
		for i, project := range copies {
			writers.Go(func() {
				own := ownership.Mark(fmt.Sprintf("%d-copy%d", 1+round, i))
				if replaceMark(t.Context(), project, last, own) == nil {
					winners <- own
				}
			})
		}
		writers.Wait()

		require.Len(t, winners, 1)
		last = <-winners
		require.Equal(t, []ownership.Mark{last}, f.readHetzner().marks())
	}
}

func TestSlowCopyDeletesItsMarkAgain(t *testing.T) {
	f := newFixture(t)
	slow := f.readHetzner()
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a"))
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a", "2-b"))

	require.ErrorContains(t, replaceMark(t.Context(), slow, "1-slow"), "overtaken")

	assert.Equal(t, []ownership.Mark{"2-b"}, f.readHetzner().marks())
}

func TestMarkCanBeWrittenAgainAfterALostResponse(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a"))
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /placement_groups", DropResponse: true})
	err := replaceMark(t.Context(), f.readHetzner(), "1-a", "2-b")
	require.Equal(t, failure.Unreachable, failure.KindOf(err))

	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a", "2-b"))

	assert.Equal(t, []ownership.Mark{"2-b"}, f.readHetzner().marks())
}

func TestFullProjectReusesTheGroupOfTheLastMark(t *testing.T) {
	f := newFixture(t)
	isFull := hcloudsim.Fault{Request: "POST /placement_groups", Code: "resource_limit_exceeded"}

	f.cloud.Inject(isFull)
	note, err := f.readHetzner().replace(t.Context(), cluster.State{Marks: ownership.MarkHistory{"1-a"}}, false)
	require.NoError(t, err)
	assert.Contains(t, note, "only the hosts have the mark")

	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a", "2-b"))
	f.cloud.Inject(isFull)
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-a", "2-b", "3-c"))
	assert.Equal(t, []ownership.Mark{"3-c"}, f.readHetzner().marks())
}

func TestClearDeletesOnlyTheClustersOwnMarks(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-shop"))
	shop := f.account
	f.account.Owner = ownership.Owner{Cluster: "blog", UID: "b"}
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-blog"))

	_, err := f.guard.clearStateMarks(t.Context(), shop)

	require.NoError(t, err)
	assert.Equal(t, []ownership.Mark{"1-blog"}, f.readHetzner().marks())
	f.account = shop
	assert.Empty(t, f.readHetzner().marks())
}

func TestFenceStopsWritesButNotReads(t *testing.T) {
	f := newFixture(t)
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return errors.New("lost the work") })
	project := f.readHetzner()

	require.NoError(t, project.list(ctx))
	require.ErrorContains(t, replaceMark(ctx, project, "1-a"), "lost the work")

	assert.Empty(t, f.readHetzner().marks())
}
