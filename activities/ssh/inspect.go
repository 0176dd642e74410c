package ssh

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/store/entity"
)

// parallelInspections bounds how many hosts one activity logs in to at once.
const parallelInspections = 32

// inspector has the activity that logs in to hosts as a run would, but pins no key and claims no work directory.
type inspector struct {
	shell    shell.Shell
	store    store
	resolver *resolver
}

// inspectHosts returns a finding for each selected server in the request's range.
func (i inspector) inspectHosts(
	ctx context.Context, request protocol.InspectHostsRequest,
) ([]protocol.InspectFinding, error) {
	want, err := i.store.blobs.Desired(ctx, request.Cluster, request.Desired)
	if err != nil {
		return nil, err
	}
	credentials, err := i.store.blobs.Credentials(ctx, request.Cluster, request.Credentials)
	if err != nil {
		return nil, err
	}

	var selected []desired.Server
	for index := request.From; index < request.To; index++ {
		if request.Selected.Has(index) {
			selected = append(selected, want.Servers[index])
		}
	}

	findings := make([]protocol.InspectFinding, len(selected))
	var group errgroup.Group
	group.SetLimit(parallelInspections)
	for position, server := range selected {
		group.Go(func() error {
			state, err := i.serverState(ctx, request.Cluster, server.Host)
			if err != nil {
				return err
			}
			state.SetHost(server.Host, credentials.KeysFor(server.Host))
			findings[position] = i.inspectHost(ctx, request, want, server, &state)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return findings, nil
}

// serverState returns the state that a run would start from: that of the server's former name if it has none of its
// own, with the present address and key of its bastion.
func (i inspector) serverState(ctx context.Context, cluster string, host desired.Host) (protocol.ServerState, error) {
	read := func(name string) (protocol.ServerState, error) {
		return entity.Server(ctx, i.store.client, cluster, name, protocol.StatusFilter{})
	}

	state, err := read(host.Name)
	if err == nil && state.Host.Name == "" && host.RenamedFrom != "" {
		state, err = read(host.RenamedFrom)
	}
	if err != nil {
		return state, err
	}

	name := bastionServer(host)
	if name == "" {
		return state, nil
	}
	bastion, err := read(name)
	state.Bastion = bastion.AsBastion()
	return state, err
}

// bastionServer returns the name of a host's bastion if that is one of the cluster's servers, and otherwise "".
func bastionServer(host desired.Host) string {
	if host.SSH.Bastion == nil {
		return ""
	}
	return host.SSH.Bastion.Server
}

func (i inspector) inspectHost(
	ctx context.Context, request protocol.InspectHostsRequest, want *desired.Cluster, server desired.Server,
	state *protocol.ServerState,
) protocol.InspectFinding {
	reason := whyNotInspectable(state)
	if reason != "" {
		return protocol.InspectFinding{Subject: server.Name, Result: protocol.InspectSkipped, Detail: reason}
	}

	target := state.Target()
	target.Dir = state.WantedDir()
	call := shell.Call{Script: script("inspect.sh"), WithWorkDir: true, ReadOnly: !request.Upload}
	detail := fmt.Sprintf("%s@%s port %d answers", target.User, target.Address, target.Port)
	if request.Upload {
		archive, err := i.renderTasks(ctx, request, want, server, state)
		if err != nil {
			return protocol.NewInspectFinding(server.Name, "", err)
		}
		call.Args = []string{"upload"}
		call.Stdin = bytes.NewReader(archive)
		detail = "the rendered files are in " + target.Dir + "/check"
	}

	i.shell.Pool.Disconnect(target)
	response, err := i.shell.Run(ctx, target, call)
	if err == nil && target.Trust.TrustsOnFirstUse() {
		detail += "; its key " + response.HostKey.Fingerprint() + " is not pinned yet"
	}
	return protocol.NewInspectFinding(server.Name, detail, err)
}

// whyNotInspectable returns "" if there is a host to log in to.
func whyNotInspectable(state *protocol.ServerState) string {
	hasPermanentKey := state.HostKey != "" && state.BootKey == nil
	if state.Host.Hetzner != nil && !hasPermanentKey {
		return "not created yet"
	}
	bastion := bastionServer(state.Host)
	if bastion != "" && state.Bastion.Key == "" {
		return "its bastion " + bastion + " is not created yet"
	}
	return ""
}

// renderTasks returns an archive with a folder for each of a server's tasks. Secrets and outputs are placeholders.
func (i inspector) renderTasks(
	ctx context.Context, request protocol.InspectHostsRequest, want *desired.Cluster, server desired.Server,
	state *protocol.ServerState,
) ([]byte, error) {
	templateServer := payload.NewServer(state.Host, state.PublicIP, state.PrivateIP)

	var all []taskdir.File
	for _, index := range server.Tasks {
		task := &want.Tasks[index]
		ref := protocol.TaskRef{
			Cluster: request.Cluster,
			Task:    task.Name,
			Op:      task.Operation,
			Desired: request.Desired,
			Nonce:   request.Nonce,
		}
		params := payload.WithPlaceholders(task.Params, func(string) string { return mask.Placeholder })
		data, err := i.resolver.templateData(ctx, ref, task, params, templateServer)
		if err != nil {
			return nil, err
		}
		files, err := i.renderTask(ctx, request.Cluster, task, data)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return taskdir.Archive(all)
}

func (i inspector) renderTask(
	ctx context.Context, cluster string, task *desired.Task, data payload.TemplateData,
) ([]taskdir.File, error) {
	var all []taskdir.File
	for index, part := range task.Parts {
		stored, err := i.store.blobs.TaskFiles(ctx, cluster, part.Archive)
		if err != nil {
			return nil, err
		}
		rendered, err := payload.Render(ctx, time.Duration(task.Timeout), part.Folder, stored, data)
		if err != nil {
			return nil, err
		}

		dir := task.Name
		if len(task.Parts) > 1 {
			dir += "/" + workfolder.PartDir(index+1)
		}
		for _, file := range rendered {
			file.Name = dir + "/" + file.Name
			all = append(all, file)
		}
	}
	return all, nil
}
