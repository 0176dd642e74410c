package kubernetes

import (
	"context"

	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// compareNodeLabels fails only where trying again is no use, such as on a kubeconfig that this worker may not use.
func (a *activities) compareNodeLabels(ctx context.Context, comparison protocol.NodeLabelsRequest) (compared protocol.NodeLabelsResult, err error) {
	found, err := a.locate(ctx, comparison.KubeRef)
	if err == nil && len(found.Nodes) == 0 {
		return compared, nil
	}
	var l *link
	if err == nil {
		l, err = a.connect(ctx, found)
	}
	kind := failure.KindOf(err)
	if kind == notYet || kind == failure.Unreachable {
		compared.Unknown, compared.NoKubeconfig = failure.Message(err), kind == notYet
		return compared, nil
	} else if err != nil {
		return compared, err
	}
	defer l.close()
	nodes, err := l.NodeLabels(ctx)
	if err == nil {
		compared.LabelDrift = converge.CompareLabels(l.Nodes, nodes)
	}
	if err == nil && comparison.Repair && compared.Count > 0 {
		err = l.label(ctx, compared.Changes)
		compared.Repaired = err == nil
	}
	if err != nil {
		compared.Unknown = l.Explain(err)
	}
	compared.LabelDrift = compared.Truncated()
	return compared, ctx.Err()
}

// label makes one request for each node, in the order of the changes.
func (l *link) label(ctx context.Context, changes []converge.LabelChange) error {
	labels := map[string]string{}
	for i, change := range changes {
		labels[change.Key] = change.Value
		if i+1 < len(changes) && changes[i+1].Node == change.Node {
			continue
		}
		if err := l.LabelNode(ctx, change.Node, labels); err != nil {
			return err
		}
		clear(labels)
	}
	return nil
}
