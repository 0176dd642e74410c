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

// Hasher is the activity that hashes a task's inputs.
type Hasher func(context.Context, protocol.InputQuery) (protocol.Inputs, error)

type activities struct {
	client  client.Client
	blobs   *blob.Store
	key     seal.Key
	clouds  *hetznerapi.Clients
	hash    Hasher
	foresee Forecaster
	folders ssh.Folders
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, key seal.Key, clouds *hetznerapi.Clients, hash Hasher, foresee Forecaster, folders ssh.Folders) {
	a := &activities{client: c, blobs: blobs, key: key, clouds: clouds, hash: hash, foresee: foresee, folders: folders}
	registry.Add(r, protocol.PreviewRun, a.previewRun)
	registry.Add(r, protocol.ListRemains, a.listRemains)
}

// previewRun stores the preview, which can be too large for a history, and returns what a workflow needs of it.
func (a *activities) previewRun(ctx context.Context, query protocol.PreviewQuery) (protocol.Outline, error) {
	input, token, err := a.gather(ctx, query)
	if err == nil {
		err = a.foreseePublication(ctx, query, &input)
	}
	if err != nil {
		return protocol.Outline{}, err
	}
	result := changeset.Of(input)
	approved := &changeset.Result{}
	if query.Approved != "" {
		if approved, err = a.blobs.Preview(ctx, query.Cluster, query.Approved); err != nil {
			return protocol.Outline{}, err
		}
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return protocol.Outline{}, err
	}
	outline := protocol.NewOutline(&result, &approved.Preview, query.Exact)
	outline.Token = token
	// Only the approved preview has compared the tasks' secrets.
	outline.Idle = query.Operation == cluster.Apply && query.Approved != "" && result.Empty() && approved.Empty()
	// No destroy would come to remove the mark of a cluster that does not exist.
	outline.MarksCloud = token != "" && (query.Operation.Planned() || input.State.Project.Bound())
	outline.Preview, err = a.blobs.Put(ctx, query.Cluster, encoded)
	return outline, err
}

func (a *activities) listRemains(ctx context.Context, ref protocol.StepRef) (changeset.Remains, error) {
	destroy, err := a.blobs.Preview(ctx, ref.Owner.Cluster, ref.Preview)
	if err != nil {
		return changeset.Remains{}, err
	}
	api, err := a.clouds.Open(ref.Account)
	if err != nil {
		return changeset.Remains{}, err
	}
	project, err := api.Survey(ctx, nil, nil)
	if err != nil {
		return changeset.Remains{}, err
	}
	return changeset.RemainsOf(*destroy, ref.Owner, project), nil
}
