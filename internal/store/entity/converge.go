package entity

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
)

// RefreshConvergence brings a run's gates up to date. The run itself hears of them only at their end, which keeps its history small.
func RefreshConvergence(ctx context.Context, c client.Client, clusterName string, run *protocol.RunProgress) error {
	if run.Convergence == nil || run.Convergence.Ended() {
		return nil
	}
	report, err := convergence(ctx, c, clusterName, run.Run)
	if report != nil {
		run.Convergence = report
	}
	return err
}

// LastConvergence returns that of the cluster's last apply or converge, or nil if it had none or Temporal no longer keeps it.
func LastConvergence(ctx context.Context, c client.Client, state cluster.State) (*converge.Report, error) {
	for _, run := range slices.Backward(state.Runs) {
		if !state.Destroyed && (run.Operation == cluster.Apply || run.Operation == cluster.Converge) {
			return convergence(ctx, c, state.Cluster, run)
		}
	}
	return nil, nil
}

func convergence(ctx context.Context, c client.Client, clusterName string, run cluster.Run) (*converge.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	id := protocol.ConvergeID(clusterName, run.Number)
	open, err := IsOpen(ctx, c, id)
	if err != nil {
		return nil, err
	}
	report, err := query[converge.Report](ctx, c, id)
	switch {
	case IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !report.Ended() && (!open || run.State == cluster.Terminated):
		report.Stop(converge.Failed, "its workflow was terminated", time.Now())
	}
	report.SetTimeLeft(time.Now())
	return &report, nil
}
