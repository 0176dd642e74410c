package blob

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// blobLease is how long a blob stays after it was last stored or found in use.
const blobLease = 7 * 24 * time.Hour

// Workflow keeps its input from being deleted, by staying open for as long as that is
// needed. Each blob looks after itself, so nothing leaks when a run never starts or never ends.
func Workflow(ctx workflow.Context, chunk protocol.BlobChunk) error {
	ctx = wf.Uncancellable(ctx)
	keep := workflow.GetSignalChannel(ctx, protocol.KeepBlobSignal)
	for {
		for keep.ReceiveAsync(nil) {
			continue
		}
		// Readers fetch the history to get at the input, so it is kept short.
		if workflow.GetInfo(ctx).GetCurrentHistoryLength() > 200 {
			return workflow.NewContinueAsNewError(ctx, protocol.BlobWorkflow, chunk)
		}
		renewed, _ := keep.ReceiveWithTimeout(ctx, blobLease, nil)
		if renewed {
			continue
		}
		inUse, err := wf.Execute(ctx, wf.Options("ask whether this is still needed"), protocol.IsBlobInUse, chunk.BlobRef)
		if err == nil && !inUse && keep.Len() == 0 {
			return nil
		}
	}
}
