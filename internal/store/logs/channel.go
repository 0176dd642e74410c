package logs

import (
	"context"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
)

// Channel gets data from a worker, sealed to a key that only this process ever has.
type Channel struct {
	client     client.Client
	cluster    string
	workflowID string
	key        seal.Key
}

// NewChannel returns a channel, which the caller closes.
func NewChannel(c client.Client, cluster string) (*Channel, error) {
	key, err := seal.NewKey()
	return &Channel{client: c, cluster: cluster, workflowID: "logs/" + cluster + "/" + uuid.NewString(), key: key}, err
}

// Close ends the channel's workflow, which would otherwise linger for a minute.
func (c *Channel) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = c.client.SignalWorkflow(ctx, c.workflowID, "", protocol.RetireSignal, nil)
}

// FetchedFiles returns the files that a task has fetched, by name.
func (c *Channel) FetchedFiles(ctx context.Context, outputs digest.Digest) (map[string][]byte, error) {
	sealed, err := ask[map[string]seal.Sealed](ctx, c, protocol.FetchUpdate, protocol.FetchRequest{Cluster: c.cluster, Outputs: outputs, Reader: c.key.Recipient()})
	files := map[string][]byte{}
	for name, content := range sealed {
		files[name], err = c.key.Open(content)
		if err != nil {
			break
		}
	}
	return files, err
}

// SameSecrets reports whether two credentials blobs agree, which only a worker can tell.
func (c *Channel) SameSecrets(ctx context.Context, a, b digest.Digest) (bool, error) {
	return ask[bool](ctx, c, protocol.CompareUpdate, [2]protocol.BlobRef{{Cluster: c.cluster, Digest: a}, {Cluster: c.cluster, Digest: b}})
}

func ask[Out, In any](ctx context.Context, c *Channel, update string, request In) (answer Out, err error) {
	// A request can meet the workflow just as it ends. The next one starts another.
	for range 3 {
		start := c.client.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
			ID: c.workflowID, TaskQueue: protocol.MainQueue, StaticSummary: "hand logs or fetched files to a command",
			WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		}, protocol.LogsWorkflow)
		var handle client.WorkflowUpdateHandle
		handle, err = c.client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: start,
			UpdateOptions:          client.UpdateWorkflowOptions{UpdateName: update, Args: []any{request}, WaitForStage: client.WorkflowUpdateStageCompleted},
		})
		if err == nil {
			err = handle.Get(ctx, &answer)
			break
		}
	}
	return answer, err
}
