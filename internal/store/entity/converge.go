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

const convergenceQueryTimeout = 30 * time.Second

// RefreshConvergence replaces run.Convergence with the current report of the run's Converge workflow. The run itself
// receives only the final report, which keeps its history small.
func RefreshConvergence(ctx context.Context, c client.Client, clusterName string, run *protocol.RunProgress) error {
	if run.Convergence == nil || run.Convergence.Ended() {
		return nil
	}
	report, err := convergenceOf(ctx, c, clusterName, run.Run)
	if report != nil {
		run.Convergence = report
	}
	return err
}

// LastConvergence returns the convergence report of the cluster's last apply or converge run. It returns nil if that
// run did not wait for Kubernetes, or if Temporal has deleted the history.
func LastConvergence(ctx context.Context, c client.Client, state cluster.State) (*converge.Report, error) {
	if state.Destroyed {
		return nil, nil
	}
	for _, run := range slices.Backward(state.Runs) {
		if run.Operation == cluster.Apply || run.Operation == cluster.Converge {
			return convergenceOf(ctx, c, state.Cluster, run)
		}
	}
	return nil, nil
}

// convergenceOf returns the report of a run's Converge workflow, or nil if there is no such workflow.
func convergenceOf(
	ctx context.Context, c client.Client, clusterName string, run cluster.Run,
) (*converge.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, convergenceQueryTimeout)
	defer cancel()

	// The status is read first. In the other order, a workflow that ends between the two calls would look terminated.
	workflowID := protocol.ConvergeID(clusterName, run.Number)
	isOpen, err := IsOpen(ctx, c, workflowID)
	if err != nil {
		return nil, err
	}
	report, err := query[converge.Report](ctx, c, workflowID, protocol.StatusQuery)
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	// A terminated workflow has no chance to finish its report.
	wasTerminated := !isOpen || run.State == cluster.Terminated
	if wasTerminated && !report.Ended() {
		report.Stop(converge.Failed, "its workflow was terminated", time.Now())
	}
	report.SetTimeLeft(time.Now())
	return &report, nil
}
