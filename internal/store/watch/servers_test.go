package watch

import (
	"context"
	"path"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/protocol"
)

// overloadedClient takes a second to answer each query. Its servers are named by number. Those from firstQueued on
// still have their first workflow task queued, and never answer.
type overloadedClient struct {
	client.Client
	firstQueued int
}

func (c *overloadedClient) QueryWorkflow(
	ctx context.Context, workflowID, _, _ string, _ ...any,
) (converter.EncodedValue, error) {
	name := path.Base(workflowID)
	number, _ := strconv.Atoi(name)
	if number >= c.firstQueued {
		<-ctx.Done()
		return nil, ctx.Err()
	}

	time.Sleep(time.Second) // The tests run on synctest's clock.
	state := protocol.ServerState{Name: name, Job: &protocol.Job{}}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(state)
	return client.NewValue(payloads), err
}

func newNumberedPoller(c client.Client, count int) *serverPoller {
	var names []string
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	return newServerPoller(c, "shop", names)
}

func TestALargeClusterIsPolledInPartsUntilTheRunEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := &protocol.RunProgress{}
		poller := newNumberedPoller(&overloadedClient{firstQueued: 200}, 200)

		require.NoError(t, poller.pollSome(t.Context(), run))
		afterFirstPoll := len(poller.participants(run))
		assert.InDelta(t, 36, afterFirstPoll, 4)

		require.NoError(t, poller.pollSome(t.Context(), run))
		assert.InDelta(t, afterFirstPoll+36, len(poller.participants(run)), 4)

		require.NoError(t, poller.pollAll(t.Context(), run))
		assert.Len(t, poller.participants(run), 200)
	})
}

func TestQueuedServersAreAnErrorOnlyOnceTheRunHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := &protocol.RunProgress{}
		temporal := &overloadedClient{firstQueued: 10}
		poller := newNumberedPoller(temporal, 200)

		require.NoError(t, poller.pollSome(t.Context(), run))
		assert.Len(t, poller.participants(run), 10)

		temporal.firstQueued = 20
		require.NoError(t, poller.pollSome(t.Context(), run))
		assert.Len(t, poller.participants(run), 20)

		assert.ErrorIs(t, poller.pollAll(t.Context(), run), context.DeadlineExceeded)
	})
}
