package marks

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// project returns a stand-in, and a function that reads its marks as a copy of the state would.
func project(t *testing.T) (*hcloudsim.Cloud, func() *cloudMarks) {
	t.Helper()
	cloud := hcloudsim.New(hcloudsim.Options{Dir: t.TempDir()})
	api := httptest.NewServer(cloud)
	t.Cleanup(func() {
		api.Close()
		assert.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations())
	})
	key, err := seal.NewKey()
	require.NoError(t, err)
	token, err := key.Recipient().Seal([]byte("token"))
	require.NoError(t, err)
	account := protocol.HetznerAccount{
		Access: protocol.HetznerAccess{Endpoint: api.URL + "/v1", Token: token},
		Owner:  ownership.Owner{Cluster: "shop", UID: "7b1e2c1e-0c58-4d0b-9d53-0d7f6f0c1a11", Epoch: 1},
	}
	m := &Guard{clouds: hetznerapi.NewClients(key, client.MetricsNopHandler)}
	return cloud, func() *cloudMarks {
		marks, err := m.readCloud(t.Context(), account)
		require.NoError(t, err)
		return marks
	}
}

func leave(ctx context.Context, marks *cloudMarks, history ...ownership.Mark) error {
	_, err := marks.replace(ctx, history, false)
	return err
}

func only(mark ownership.Mark) []sighting { return []sighting{{ownership.HetznerPlace, mark}} }

func TestOfCopiesThatMarkTheProjectTogetherOneWins(t *testing.T) {
	_, read := project(t)
	var last ownership.Mark
	for round := range 10 {
		copies := []*cloudMarks{read(), read(), read()}
		winners := make(chan ownership.Mark, len(copies))
		var marking sync.WaitGroup
		for i, marks := range copies {
			marking.Go(func() {
				own := ownership.Mark(fmt.Sprintf("%d-copy%d", 1+round, i))
				if leave(t.Context(), marks, last, own) == nil {
					winners <- own
				}
			})
		}
		marking.Wait()
		require.Len(t, winners, 1)
		last = <-winners
		require.Equal(t, only(last), read().sightings())
	}
}

func TestASlowCopyTakesItsMarkBack(t *testing.T) {
	_, read := project(t)
	slow := read()
	require.NoError(t, leave(t.Context(), read(), "1-a"))
	require.NoError(t, leave(t.Context(), read(), "1-a", "2-b"))
	assert.ErrorContains(t, leave(t.Context(), slow, "1-slow"), "overtaken")
	assert.Equal(t, only("2-b"), read().sightings())
}

func TestMarkingSurvivesALostReply(t *testing.T) {
	cloud, read := project(t)
	require.NoError(t, leave(t.Context(), read(), "1-a"))
	cloud.Inject(hcloudsim.Fault{Request: "POST /placement_groups", LoseReply: true, Times: 1})
	require.Equal(t, failure.Unreachable, failure.KindOf(leave(t.Context(), read(), "1-a", "2-b")))
	require.NoError(t, leave(t.Context(), read(), "1-a", "2-b"))
	assert.Equal(t, only("2-b"), read().sightings())
}

func TestARecoveryReplacesAnyMark(t *testing.T) {
	_, read := project(t)
	require.NoError(t, leave(t.Context(), read(), "1-lost"))
	_, err := read().replace(t.Context(), ownership.MarkHistory{"2-new"}, true)
	require.NoError(t, err)
	assert.Equal(t, only("2-new"), read().sightings())
}

func TestHetznersClientSendsNoWriteThroughAClosedFence(t *testing.T) {
	_, read := project(t)
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return errors.New("lost the work") })
	marks := read()
	require.NoError(t, marks.list(ctx))
	assert.ErrorContains(t, leave(ctx, marks, "1-a"), "lost the work")
	assert.Empty(t, read().sightings())
}
