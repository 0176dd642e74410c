package ssh

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/exports"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/store/entity"
)

// rosters keeps the last run's servers, which every template that uses them would otherwise ask for again.
type rosters struct {
	mutex   sync.Mutex
	nonce   string
	servers []payload.Server
}

// servers returns the cluster's servers, if the task's templates look at them.
func (a *activities) servers(ctx context.Context, ref protocol.TaskRef, task *desired.Task) ([]payload.Server, error) {
	if !task.UsesServers {
		return nil, nil
	}
	return a.roster(ctx, ref)
}

func (a *activities) roster(ctx context.Context, ref protocol.TaskRef) ([]payload.Server, error) {
	a.rosters.mutex.Lock()
	defer a.rosters.mutex.Unlock()
	if a.rosters.nonce == ref.Nonce {
		return a.rosters.servers, nil
	}
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return nil, err
	}
	states, err := entity.Servers(ctx, a.client, ref.Cluster, p.ServerNames())
	if err != nil {
		return nil, err
	}
	servers := make([]payload.Server, len(states))
	for i, server := range p.Servers {
		servers[i] = payload.NewServer(server.Host, cmp.Or(server.Address, states[i].PublicIP), cmp.Or(server.PrivateAddress, states[i].PrivateIP))
	}
	a.rosters.nonce, a.rosters.servers = ref.Nonce, servers
	return servers, nil
}

func (a *activities) facts(ctx context.Context, e *execution, params []desired.Param) (payload.TemplateData, error) {
	p, err := a.blobs.Desired(ctx, e.Cluster, e.Desired)
	if err != nil {
		return payload.TemplateData{}, err
	}
	facts := payload.NewTemplateData(p, e.task, params)
	facts.Task, facts.Op, facts.Server = e.Task, string(e.Op), payload.NewServer(p.Servers[e.Index].Host, e.PublicIP, e.PrivateIP)
	facts.Servers, err = a.servers(ctx, e.TaskRef, e.task)
	return facts, err
}

// nodeConfig is the file that every task gets. Only a task that is seen to read it has waited for the addresses of servers that are being made.
func (a *activities) nodeConfig(ctx context.Context, ref protocol.TaskRef, task *desired.Task, ownIP string) ([]byte, error) {
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return nil, err
	}
	addresses := exports.Addresses{p.Servers[ref.Index].Name: ownIP}
	if task.UsesNodeConfig {
		servers, err := a.roster(ctx, ref)
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			addresses[server.Name] = cmp.Or(server.PrivateIP, server.PublicIP)
		}
	}
	// Where there is no bootstrap node, the file is without what depends on one.
	config, _ := exports.NodeConfigOf(p, addresses, ref.Index, "")
	return json.Marshal(config)
}
