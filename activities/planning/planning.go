// Package planning holds the activities that gather what a preview is made from. They only read.
package planning

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// InputHasher is the activity that hashes a task's inputs.
type InputHasher func(context.Context, protocol.InputQuery) (protocol.Inputs, error)

type activities struct {
	client  client.Client
	blobs   *blob.Store
	key     seal.Key
	clouds  *hetznerapi.Clients
	hash    InputHasher
	foresee PublicationDryRun
	folders ssh.WorkDirs
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, key seal.Key, clouds *hetznerapi.Clients, hash InputHasher, foresee PublicationDryRun, folders ssh.WorkDirs) {
	a := &activities{client: c, blobs: blobs, key: key, clouds: clouds, hash: hash, foresee: foresee, folders: folders}
	registry.Add(r, protocol.ComputeChangeSet, a.previewRun)
	registry.Add(r, protocol.ListLeftovers, a.listRemains)
}

// previewRun stores the preview, which can be too large for a history, and returns what a workflow needs of it.
func (a *activities) previewRun(ctx context.Context, query protocol.ChangeSetRequest) (protocol.PlanSummary, error) {
	input, token, err := a.gather(ctx, query)
	if err == nil {
		err = a.foreseePublication(ctx, query, &input)
	}
	if err != nil {
		return protocol.PlanSummary{}, err
	}
	result := changeset.Compute(input)
	approved := &changeset.Result{}
	if query.Approved != "" {
		approved, err = a.blobs.ChangeSet(ctx, query.Cluster, query.Approved)
		if err != nil {
			return protocol.PlanSummary{}, err
		}
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return protocol.PlanSummary{}, err
	}
	outline := protocol.NewPlanSummary(&result, &approved.ChangeSet, query.Exact)
	outline.TokenHash = token
	// Only the approved preview has compared the tasks' secrets.
	outline.NoChanges = query.Operation == cluster.Apply && query.Approved != "" && result.IsEmpty() && approved.IsEmpty()
	// No destroy would come to remove the mark of a cluster that does not exist.
	outline.MarksHetzner = token != "" && (query.Operation.WorksFromDesired() || input.State.Project.IsBound())
	outline.ChangeSet, err = a.blobs.Put(ctx, query.Cluster, encoded)
	return outline, err
}

func (a *activities) listRemains(ctx context.Context, ref protocol.StepRef) (changeset.Leftovers, error) {
	destroy, err := a.blobs.ChangeSet(ctx, ref.Owner.Cluster, ref.ChangeSet)
	if err != nil {
		return changeset.Leftovers{}, err
	}
	api, err := a.clouds.Open(ref.HetznerAccount)
	if err != nil {
		return changeset.Leftovers{}, err
	}
	project, err := api.ReadInventory(ctx, nil, nil)
	if err != nil {
		return changeset.Leftovers{}, err
	}
	return changeset.FindLeftovers(*destroy, ref.Owner, project), nil
}
