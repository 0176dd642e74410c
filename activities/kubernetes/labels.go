package kubernetes

import (
	"context"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (a gateActivities) compareNodeLabels(
	ctx context.Context, request protocol.NodeLabelsRequest,
) (protocol.NodeLabelsResult, error) {
	found, err := a.connector.findAccess(ctx, request.KubeRef)
	if err != nil {
		return labelsResultWithoutConnection(err)
	}
	if len(found.settings.Nodes) == 0 {
		return protocol.NodeLabelsResult{}, nil
	}
	conn, err := a.connector.connect(ctx, found)
	if err != nil {
		return labelsResultWithoutConnection(err)
	}
	defer conn.close()

	drift, err := reconcileLabels(ctx, conn, request.Repair)
	if err != nil {
		drift.Unknown = conn.api.Explain(err)
	}
	return protocol.NodeLabelsResult{LabelDrift: drift.Truncated()}, ctx.Err()
}

// labelsResultWithoutConnection turns a failure that may pass into a result, and returns any other error as it is.
func labelsResultWithoutConnection(err error) (protocol.NodeLabelsResult, error) {
	var result protocol.NodeLabelsResult
	kind := failure.KindOf(err)
	if kind != noKubeconfig && kind != failure.Unreachable {
		return result, err
	}
	result.Unknown = failure.Message(err)
	result.NoKubeconfig = kind == noKubeconfig
	return result, nil
}

// reconcileLabels returns the drift that it has found, even if it then fails to repair that.
func reconcileLabels(ctx context.Context, conn *connection, repair bool) (converge.LabelDrift, error) {
	live, err := conn.api.NodeLabels(ctx)
	if err != nil {
		return converge.LabelDrift{}, err
	}
	drift := converge.CompareLabels(conn.settings.Nodes, live)
	if !repair || drift.Count == 0 {
		return drift, nil
	}

	if err := setLabels(ctx, conn.api, drift.Patches()); err != nil {
		return drift, err
	}
	drift.Repaired = true
	return drift, nil
}

func setLabels(ctx context.Context, api *kubeclient.Client, patches []converge.LabelPatch) error {
	for _, patch := range patches {
		if err := api.LabelNode(ctx, patch.Node, patch.Labels); err != nil {
			return err
		}
	}
	return nil
}
