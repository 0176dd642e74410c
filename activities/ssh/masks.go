package ssh

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// hostTailBytes is how much of a failed attempt's log the host sends.
const hostTailBytes = 4096

// serverMasks hides every secret that a server has been given or has made, now or before a rotation,
// since a script can print whatever is on its host.
func (a *activities) serverMasks(ctx context.Context, cluster, server string) (mask.Masks, error) {
	state, err := entity.Server(ctx, a.client, cluster, server, protocol.StatusFilter{EventsAfter: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	var sealed []seal.Sealed
	for _, stored := range state.SecretBlobs() {
		// Credentials have their secrets under the same key as outputs.
		outputs, err := a.blobs.Outputs(ctx, cluster, stored)
		// The blob of a former secret may have expired before any ledger pointed at it.
		if failure.KindOf(err) == failure.Permanent && !isCurrent(state.Entries, stored) {
			continue
		}
		if err != nil {
			return nil, err
		}
		sealed = slices.AppendSeq(sealed, maps.Values(outputs.Secrets))
	}
	secrets, err := a.openAll(sealed)
	slices.Sort(secrets)
	return mask.Masks{}.Add(slices.Compact(secrets)...), err
}

func isCurrent(entries []ledger.Entry, stored digest.Digest) bool {
	return slices.ContainsFunc(entries, func(e ledger.Entry) bool {
		return e.Origin.Credentials == stored || e.Outputs == stored
	})
}

// attemptMasks adds what only this attempt was given, also if another try has started it.
func (a *activities) attemptMasks(ctx context.Context, e *execution) (mask.Masks, error) {
	masks, err := a.serverMasks(ctx, e.Cluster, e.Server)
	if err != nil {
		return nil, err
	}
	var enrolled resolved
	if err := a.enrol(e.JoinConfig, &enrolled); err != nil {
		return nil, err
	}
	return masks.Add(enrolled.secrets...).Merge(e.masks), nil
}

// maskOutcome makes an outcome fit for the ledger.
func maskOutcome(outcome ledger.Outcome, masks mask.Masks) ledger.Outcome {
	tail := outcome.LogTail
	if len(tail) >= hostTailBytes {
		tail = masks.DropPartialFirstLine(tail)
	}
	outcome.LogTail = text.Tail(masks.Apply(tail), ledger.MaxTailLines, ledger.MaxTailBytes)
	outcome.RejectReason = masks.Line(outcome.RejectReason, ledger.MaxReason)
	return outcome
}

// maskError hides secrets in a refusal, which may quote the host.
func (a *activities) maskError(ctx context.Context, e *execution, refusal error) error {
	masks, err := a.attemptMasks(ctx, e)
	if err != nil {
		return err
	}
	return failure.Permanent.Errorf("%s", masks.Apply(failure.Message(refusal)))
}
