// Package logs reads what scripts have printed, and the files that tasks have fetched.
//
// That data may hold secrets and only a worker can reach it, so a worker passes it on through a short-lived Logs
// workflow, encrypted to a key that never leaves this process. Start with Channel, which is that exchange. Reader
// keeps a position in each attempt's log, and Printer formats the lines.
package logs

import (
	"context"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

const (
	closeTimeout = 2 * time.Second
	// maxSendAttempts allows for an update that arrives just as the workflow ends. The next attempt starts a new one.
	maxSendAttempts = 3
)

// Channel requests data from a worker. Its workflow starts with the first request.
type Channel struct {
	client     client.Client
	cluster    string
	workflowID string
	key        seal.Key
}

// NewChannel returns a channel with a new key. The caller must close it.
func NewChannel(c client.Client, cluster string) (*Channel, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	return &Channel{
		client:     c,
		cluster:    cluster,
		workflowID: "logs/" + cluster + "/" + uuid.NewString(),
		key:        key,
	}, nil
}

// Close ends the channel's workflow, even if ctx has been cancelled.
func (c *Channel) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()

	// If this fails, the workflow ends by itself after an idle minute.
	_ = c.client.SignalWorkflow(ctx, c.workflowID, "", protocol.RetireSignal, nil)
}

// FetchedFiles returns the files among a task's stored outputs, by name.
func (c *Channel) FetchedFiles(ctx context.Context, outputs digest.Digest) (map[string][]byte, error) {
	request := protocol.FetchRequest{Cluster: c.cluster, Outputs: outputs, Reader: c.key.Recipient()}
	sealedFiles, err := call[map[string]seal.Sealed](ctx, c, protocol.FetchUpdate, request)
	if err != nil {
		return nil, err
	}

	files := map[string][]byte{}
	for name, sealed := range sealedFiles {
		content, err := c.key.Open(sealed)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}

// SameSecrets reports whether two stored sets of credentials hold the same secrets. Encrypting a secret twice gives
// different bytes, so only a worker, which has the key, can compare them.
func (c *Channel) SameSecrets(ctx context.Context, a, b digest.Digest) (bool, error) {
	refs := [2]protocol.BlobRef{
		{Cluster: c.cluster, Digest: a},
		{Cluster: c.cluster, Digest: b},
	}
	return call[bool](ctx, c, protocol.CompareUpdate, refs)
}

// RunningTask asks a host whether a ledger entry's last attempt, or a task batched with it, has started and not yet
// ended. It returns the name of that task, or "" if none is running.
func (c *Channel) RunningTask(ctx context.Context, server protocol.ServerState, entry ledger.Entry) (string, error) {
	type attempt struct{ task, id string }
	attempts := []attempt{{task: entry.Task, id: entry.Last.ID}}
	for _, batched := range entry.Last.Batch {
		attempts = append(attempts, attempt{task: batched.Task, id: batched.AttemptID()})
	}

	for _, attempt := range attempts {
		request := c.newLogRequest(server, entry.Last.Local, attempt.id)
		request.LastLines = 1
		page, err := c.readPage(ctx, request)
		if err != nil {
			return "", err
		}
		// A batch starts in order, so nothing has started after an attempt that the host does not know.
		if page.Missing {
			return "", nil
		}
		if !page.Ended {
			return attempt.task, nil
		}
	}
	return "", nil
}

// newLogRequest returns a request for the whole log of an attempt. A local attempt ran on the worker's machine.
func (c *Channel) newLogRequest(server protocol.ServerState, isLocal bool, attemptID string) protocol.LogRequest {
	return protocol.LogRequest{
		Cluster:   server.Cluster,
		Server:    server.Name,
		Target:    server.AttemptTarget(isLocal),
		AttemptID: attemptID,
		Reader:    c.key.Recipient(),
	}
}

func (c *Channel) readPage(ctx context.Context, request protocol.LogRequest) (protocol.LogPage, error) {
	return call[protocol.LogPage](ctx, c, protocol.ReadUpdate, request)
}

// call sends an update to the channel's workflow and returns its result.
func call[Out, In any](ctx context.Context, c *Channel, updateName string, request In) (Out, error) {
	var result Out
	handle, err := c.updateWithStart(ctx, client.UpdateWorkflowOptions{
		UpdateName:   updateName,
		Args:         []any{request},
		WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return result, err
	}
	err = handle.Get(ctx, &result)
	return result, err
}

func (c *Channel) updateWithStart(
	ctx context.Context, update client.UpdateWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	startOptions := client.StartWorkflowOptions{
		ID:                       c.workflowID,
		TaskQueue:                protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "hand logs or fetched files to a command",
	}
	for attempt := 1; ; attempt++ {
		// The SDK lets a start operation be used only once.
		handle, err := c.client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.client.NewWithStartWorkflowOperation(startOptions, protocol.LogsWorkflow),
			UpdateOptions:          update,
		})
		if err == nil || attempt == maxSendAttempts {
			return handle, err
		}
	}
}
