package ssh

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/store/entity"
)

// resolver reads what a task is given beside its files. See package inputs.
type resolver struct {
	store     store
	checksums checksumCache
	servers   runCache[[]payload.Server]
}

// resolveInputs returns the hash by which a workflow decides whether a task's inputs have changed.
func (r *resolver) resolveInputs(ctx context.Context, query protocol.InputQuery) (protocol.Inputs, error) {
	task, err := r.store.task(ctx, query.Cluster, query.Origin)
	if err != nil {
		return protocol.Inputs{}, err
	}
	isRecovered := inputs.IsRecovered(query.Installed)
	if isRecovered {
		task = r.withoutLostOutputs(ctx, query.TaskRef, *task)
	}

	params, err := r.params(ctx, query.TaskRef, task)
	if err != nil {
		return protocol.Inputs{}, err
	}
	key, err := r.store.open(query.HashKey)
	if err != nil {
		return protocol.Inputs{}, err
	}
	result := protocol.Inputs{SecretRefs: params.SecretRefs(key)}
	if !isRecovered && !query.Op.IsInstallOrUpdate() {
		return result, nil
	}

	given, err := r.inputs(ctx, query.TaskRef, task, params)
	switch {
	case err != nil:
		return protocol.Inputs{}, err
	case !isRecovered:
		result.Hash = given.Hash(key)
	case given.MatchesRecovered(query.Installed, key):
		// The workflow only compares the two hashes, so it gets the ledger's own back.
		result.Hash = query.Installed
	default:
		result.Hash = inputs.Changed
	}
	return result, nil
}

// withoutLostOutputs drops the parameters whose outputs were lost with the state. Such an output counts as unchanged
// until its producer writes it again.
func (r *resolver) withoutLostOutputs(ctx context.Context, ref protocol.TaskRef, task desired.Task) *desired.Task {
	task.Params = slices.DeleteFunc(slices.Clone(task.Params), func(param desired.Param) bool {
		if param.Output == nil {
			return false
		}
		_, err := r.output(ctx, ref, *param.Output)
		return failure.KindOf(err) == failure.Permanent
	})
	return &task
}

// inputs adds the inputs that are not parameters.
func (r *resolver) inputs(
	ctx context.Context, ref protocol.TaskRef, task *desired.Task, params inputs.Params,
) (inputs.Inputs, error) {
	given := inputs.Inputs{Params: params}
	for _, upload := range task.Uploads {
		checksum, err := r.checksums.get(upload.Source)
		if err != nil {
			return inputs.Inputs{}, err
		}
		given.UploadChecksums = append(given.UploadChecksums, checksum)
	}

	if task.UsesNodeConfig {
		config, err := r.nodeConfig(ctx, ref, task, "")
		if err != nil {
			return inputs.Inputs{}, err
		}
		given.NodeConfig = config
	}

	servers, err := r.serversFor(ctx, ref, task)
	if err != nil {
		return inputs.Inputs{}, err
	}
	for _, server := range servers {
		given.Servers = append(given.Servers, inputs.Addresses{Public: server.PublicIP, Private: server.PrivateIP})
	}
	return given, nil
}

// templateData returns what a task's templates see when they are rendered for a server.
func (r *resolver) templateData(
	ctx context.Context, ref protocol.TaskRef, task *desired.Task, params []desired.Param, server payload.Server,
) (payload.TemplateData, error) {
	want, err := r.store.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return payload.TemplateData{}, err
	}

	data := payload.NewTemplateData(want, task, params)
	data.Task = ref.Task
	data.Op = string(ref.Op)
	data.Server = server
	data.Servers, err = r.serversFor(ctx, ref, task)
	return data, err
}

// nodeConfig returns the node-config.json that every task gets.
//
// Only a task that is known to read it has waited for the addresses of the servers that are being created. Any other
// gets the addresses in the spec, and ownIP.
func (r *resolver) nodeConfig(
	ctx context.Context, ref protocol.TaskRef, task *desired.Task, ownIP string,
) ([]byte, error) {
	want, err := r.store.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return nil, err
	}

	addresses := exports.Addresses{want.Servers[ref.Index].Name: ownIP}
	if task.UsesNodeConfig {
		servers, err := r.allServers(ctx, ref)
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			addresses[server.Name] = cmp.Or(server.PrivateIP, server.PublicIP)
		}
	}

	// Without a bootstrap node or an address, the file just lacks what depends on them.
	config, _ := exports.NodeConfigOf(want, addresses, ref.Index, "")
	return json.Marshal(config)
}

// serversFor returns the cluster's servers if the task's templates read them, and otherwise nil.
func (r *resolver) serversFor(ctx context.Context, ref protocol.TaskRef, task *desired.Task) ([]payload.Server, error) {
	if !task.UsesServers {
		return nil, nil
	}
	return r.allServers(ctx, ref)
}

func (r *resolver) allServers(ctx context.Context, ref protocol.TaskRef) ([]payload.Server, error) {
	return r.servers.get(ref.Nonce, func() ([]payload.Server, error) {
		want, err := r.store.blobs.Desired(ctx, ref.Cluster, ref.Desired)
		if err != nil {
			return nil, err
		}
		states, err := entity.Servers(ctx, r.store.client, ref.Cluster, want.ServerNames())
		if err != nil {
			return nil, err
		}

		servers := make([]payload.Server, len(states))
		for i, server := range want.Servers {
			publicIP := cmp.Or(server.Address, states[i].PublicIP)
			privateIP := cmp.Or(server.PrivateAddress, states[i].PrivateIP)
			servers[i] = payload.NewServer(server.Host, publicIP, privateIP)
		}
		return servers, nil
	})
}
