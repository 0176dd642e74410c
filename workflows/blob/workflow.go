// Package blob holds the Blob workflow, whose input is one chunk of a stored value. Temporal keeps the input of an open
// workflow, so all that this one does is to stay open while the value is needed.
//
// Package internal/store/blob writes and reads the values.
package blob

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wf"
)

const (
	// lease is how long a blob stays after it was last stored, or found to be in use.
	lease = 7 * 24 * time.Hour
	// maxHistoryLength keeps the history short, since a reader fetches it to get the input.
	maxHistoryLength = 200
)

// Workflow ends once its lease has expired and nothing refers to the blob. Each blob checks that for itself, so none
// leaks when a run never starts, or never ends.
func Workflow(ctx workflow.Context, chunk protocol.BlobChunk) error {
	ctx = wf.Uncancellable(ctx)
	renewals := workflow.GetSignalChannel(ctx, protocol.KeepBlobSignal)
	for {
		// A new lease starts below, which covers all renewals so far.
		for renewals.Len() > 0 {
			renewals.ReceiveAsync(nil)
		}
		if workflow.GetInfo(ctx).GetCurrentHistoryLength() > maxHistoryLength {
			return workflow.NewContinueAsNewError(ctx, protocol.BlobWorkflow, chunk)
		}

		renewed, _ := renewals.ReceiveWithTimeout(ctx, lease, nil)
		if renewed {
			continue
		}

		// The blob stays if the check fails, or if it was stored again during the check.
		inUse, err := wf.Execute(ctx, wf.Options("ask whether this is still needed"), protocol.IsBlobInUse, chunk.BlobRef)
		knownUnused := err == nil && !inUse
		if knownUnused && renewals.Len() == 0 {
			return nil
		}
	}
}
