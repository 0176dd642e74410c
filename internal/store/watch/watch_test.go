package watch

import (
	"context"
	"fmt"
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

// overloaded answers each query after a second. Servers from the number inLine on have had no turn, and do not answer.
type overloaded struct {
	client.Client
	inLine int
}

func (o *overloaded) QueryWorkflow(ctx context.Context, workflowID, _, _ string, _ ...any) (converter.EncodedValue, error) {
	name := path.Base(workflowID)
	number, _ := strconv.Atoi(name)
	if number >= o.inLine {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	time.Sleep(time.Second)
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(protocol.ServerState{Name: name, Job: &protocol.Job{}})
	return client.NewValue(payloads), err
}

func (*overloaded) Namespace() string { return "default" }

func watcherOf(c *overloaded, servers int) *Watcher {
	var names []string
	for i := range servers {
		names = append(names, fmt.Sprint(i))
	}
	return New(c, "shop", "run/shop/1", names)
}

// round returns how many servers have been seen after one more.
func (w *Watcher) round(t *testing.T, open bool) int {
	t.Helper()
	require.NoError(t, w.pollServers(t.Context(), open))
	w.collect()
	return len(w.view.Servers)
}

func TestALargeClusterIsShownBitByBit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watcherOf(&overloaded{inLine: 200}, 200)
		first := w.round(t, true)
		assert.InDelta(t, 36, first, 4)
		assert.InDelta(t, first+36, w.round(t, true), 4)
		assert.Equal(t, 200, w.round(t, false), "the last view is whole")
	})
}

func TestServersInLineAreNoTroubleWhileTheRunIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		temporal := &overloaded{inLine: 10}
		w := watcherOf(temporal, 200)
		assert.Equal(t, 10, w.round(t, true))
		temporal.inLine = 20
		assert.Equal(t, 20, w.round(t, true))
		assert.ErrorIs(t, w.pollServers(t.Context(), false), context.DeadlineExceeded)
	})
}
