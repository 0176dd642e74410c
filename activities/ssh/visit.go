package ssh

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/store/entity"
)

// visitHosts logs in to hosts as a run would, and pins and claims nothing.
func (a *activities) visitHosts(ctx context.Context, visit protocol.InspectHostsRequest) ([]protocol.InspectFinding, error) {
	p, err := a.blobs.Desired(ctx, visit.Cluster, visit.Desired)
	if err != nil {
		return nil, err
	}
	credentials, err := a.blobs.Credentials(ctx, visit.Cluster, visit.Credentials)
	if err != nil {
		return nil, err
	}
	findings := make([]protocol.InspectFinding, visit.To)
	var group errgroup.Group
	group.SetLimit(32)
	for i := visit.From; i < visit.To; i++ {
		if !visit.Selected.Has(i) {
			continue
		}
		group.Go(func() error {
			host := p.Servers[i].Host
			state, err := entity.Server(ctx, a.client, visit.Cluster, host.Name, protocol.StatusFilter{})
			if err == nil && state.Host.Name == "" && host.RenamedFrom != "" {
				state, err = entity.Server(ctx, a.client, visit.Cluster, host.RenamedFrom, protocol.StatusFilter{})
			}
			via := host.SSH.Bastion
			if err == nil && via != nil && via.Server != "" {
				var bastion protocol.ServerState
				bastion, err = entity.Server(ctx, a.client, visit.Cluster, via.Server, protocol.StatusFilter{})
				state.Bastion = bastion.AsBastion()
			}
			if err == nil {
				state.SetHost(host, credentials.KeysFor(host))
				findings[i] = a.visitHost(ctx, visit, p, i, state)
			}
			return err
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(findings, func(f protocol.InspectFinding) bool { return f.Subject == "" }), err
}

func (a *activities) visitHost(ctx context.Context, visit protocol.InspectHostsRequest, p *desired.Cluster, index int, state protocol.ServerState) protocol.InspectFinding {
	name := state.Host.Name
	if state.Host.Hetzner != nil && (state.HostKey == "" || state.BootKey != nil) {
		return protocol.InspectFinding{Subject: name, Result: protocol.InspectSkipped, Detail: "not made yet"}
	}
	via := state.Host.SSH.Bastion
	if via != nil && via.Server != "" && state.Bastion.Key == "" {
		return protocol.InspectFinding{Subject: name, Result: protocol.InspectSkipped, Detail: "its bastion " + via.Server + " is not made yet"}
	}
	target, call := state.Target(), invocation{script: "visit.sh", inDir: true}
	target.Dir = state.WantedDir()
	detail := fmt.Sprintf("%s@%s port %d answers", target.User, target.Address, target.Port)
	if visit.Upload {
		archive, err := a.preview(ctx, visit, p, index, state)
		if err != nil {
			return protocol.NewInspectFinding(name, "", err)
		}
		call.args, call.stdin, detail = []string{"upload"}, bytes.NewReader(archive), "the rendered files are in "+target.Dir+"/check"
	}
	a.shell.pool.Disconnect(target)
	r, err := a.shell.ask(ctx, target, call)
	if err == nil && target.Trust.TrustsOnFirstUse() {
		detail += "; its key " + r.hostKey.Fingerprint() + " is not pinned yet"
	}
	return protocol.NewInspectFinding(name, detail, err)
}

// preview renders all of a server's tasks, with stars for secrets and stand-ins for outputs.
func (a *activities) preview(ctx context.Context, visit protocol.InspectHostsRequest, p *desired.Cluster, index int, state protocol.ServerState) ([]byte, error) {
	var all []taskdir.File
	for _, i := range p.Servers[index].Tasks {
		task := &p.Tasks[i]
		facts := payload.NewTemplateData(p, task, payload.WithPlaceholders(task.Params, func(string) string { return mask.Placeholder }))
		var err error
		facts.Servers, err = a.servers(ctx, protocol.TaskRef{Cluster: visit.Cluster, Desired: visit.Desired, Nonce: visit.Nonce}, task)
		if err != nil {
			return nil, err
		}
		facts.Server = payload.NewServer(state.Host, state.PublicIP, state.PrivateIP)
		for number, part := range task.Parts {
			files, err := a.blobs.TaskFiles(ctx, visit.Cluster, part.Archive)
			if err == nil {
				files, err = payload.Render(ctx, time.Duration(task.Timeout), part.Folder, files, facts)
			}
			if err != nil {
				return nil, err
			}
			folder := task.Name
			if len(task.Parts) > 1 {
				folder += "/" + partFolder(number+1)
			}
			for _, file := range files {
				file.Name = folder + "/" + file.Name
				all = append(all, file)
			}
		}
	}
	return taskdir.Archive(all)
}
