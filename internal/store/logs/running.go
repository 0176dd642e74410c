package logs

import (
	"context"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// RunningTask asks a host whether an entry's last attempt, or one that follows it, has started and not ended.
// It returns that attempt's task, or "" if there is none.
func (c *Channel) RunningTask(ctx context.Context, server protocol.ServerState, entry ledger.Entry) (string, error) {
	type attempt struct{ task, id string }
	attempts := []attempt{{entry.Task, entry.Last.ID}}
	for _, follower := range entry.Last.Batch {
		attempts = append(attempts, attempt{follower.Task, follower.AttemptID()})
	}
	for _, attempt := range attempts {
		page, err := ask[protocol.LogPage](ctx, c, protocol.ReadUpdate, protocol.LogRequest{
			Cluster: server.Cluster, Server: server.Name, Target: server.AttemptTarget(entry.Last.Local),
			AttemptID: attempt.id, LastLines: 1, Reader: c.key.Recipient(),
		})
		// They start in order, so none has started after one that is missing.
		if err != nil || page.Missing {
			return "", err
		}
		if !page.Ended {
			return attempt.task, nil
		}
	}
	return "", nil
}
