package starter

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
)

// checkNothingRuns is for a destroy whose state does not have the cluster. That proves nothing, since it may be the
// wrong state, so the spec's project and hosts are asked, as for an apply.
func (t *target) checkNothingRuns(ctx context.Context) error {
	foreign, err := t.findOtherState(ctx)
	switch {
	case foreign != "":
		return fmt.Errorf("nothing was destroyed: %s", foreign)
	// This state has destroyed the cluster itself, and nothing says that it has come back.
	case err == nil, t.state.Destroyed && ctx.Err() == nil:
		return nil
	}
	// The cause is told and not wrapped, since a fault in the spec is not what is wrong with this command.
	return errors.New("nothing was destroyed: this state has no cluster " + t.state.Cluster + ", and whether another has is unknown: " +
		err.Error() + "\ncheck SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS; if the state is lost, run slipway state recover")
}

// findOtherState returns the refusal that an apply would meet because another state has the cluster.
func (t *target) findOtherState(ctx context.Context) (string, error) {
	wanted, err := t.gatherApply(ctx, runFlags{})
	if err != nil {
		return "", err
	}
	request := wanted.request
	if err := t.store(ctx, wanted, &request); err != nil {
		return "", err
	}
	_, result, err := t.preview(ctx, request)
	if err != nil {
		return "", err
	}
	if len(result.Unreachable) > 0 {
		err = fmt.Errorf("%s did not answer", text.List(result.Unreachable))
	}
	return result.Work.ForeignStateRefusal, err
}
