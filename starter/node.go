package starter

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) nodeCommand() *cobra.Command {
	command := groupCommand("node", "steer", "Enroll, install, list, drain, reboot, replace and remove nodes")
	list := &cobra.Command{
		Use: "list", Short: "List the nodes, with their servers, versions and places in etcd", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.onCluster(command.Context(), func(t *target) error {
				nodes, err := ask[[]protocol.Node](command.Context(), t, protocol.NodesWorkflow, "nodes/"+t.state.Cluster, t.state.Cluster)
				if err != nil {
					return err
				}
				return t.print(render.Nodes{Cluster: t.state.Cluster, Nodes: append([]protocol.Node{}, nodes...)})
			})
		},
	}
	a.addClusterFlag(list)
	command.AddCommand(
		list,
		a.nodeActionCommand(protocol.CordonAction, "Keep new pods off the servers' nodes"),
		a.nodeActionCommand(protocol.UncordonAction, "Let pods onto the servers' nodes again"),
		a.nodeActionCommand(protocol.DrainAction, "Cordon the servers' nodes, and evict their pods"),
		a.nodeActionCommand(protocol.RebootAction, "Drain, reboot and wait for each server, as a rollout"),
		a.nodeReplaceCommand(), a.nodeRemoveCommand(),
		a.enrollScriptCommand(), a.nodeApproveCommand(), a.nodeRejectCommand(), a.nodeInstallCommand(),
	)
	return command
}

func (a *app) serversCommand(name, short string, run func(ctx context.Context, servers []string) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " SERVER...", Short: short, Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return run(command.Context(), slices.Compact(slices.Sorted(slices.Values(args))))
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Desired.ServerNames() }),
	}
}

func (a *app) nodeActionCommand(action protocol.NodeAction, short string) *cobra.Command {
	command := a.serversCommand(string(action), short, func(ctx context.Context, servers []string) error {
		return a.onCluster(ctx, func(t *target) error {
			request := protocol.Request{
				Cluster: t.state.Cluster, Operation: cluster.Node, Desired: t.state.UnlessDestroyed().Desired, Detail: string(action) + " " + text.List(servers), RequestedBy: whoAsks(),
			}
			request.NodeAction, request.Servers = action, servers
			if _, err := request.Select(cluster.Names(t.state.UnlessDestroyed().Roster)); err != nil {
				return usageError{err}
			}
			workflowID, err := t.launch(ctx, request, func(*protocol.Request) error {
				if action != protocol.RebootAction {
					return nil
				}
				return t.confirm(ctx, "Reboot "+text.List(servers)+"?")
			})
			if err != nil {
				return err
			}
			return t.finish(ctx, application{request: request}, workflowID, false)
		})
	})
	a.addClusterFlag(command)
	return command
}

func (a *app) nodeReplaceCommand() *cobra.Command {
	var flags runFlags
	command := a.serversCommand("replace", "Take the servers out of the cluster, make them again, and have them join", func(ctx context.Context, servers []string) error {
		flags.Servers, flags.options.Replace = servers, servers
		return a.onApply(ctx, flags, func(t *target, wanted application) error {
			return t.carryOut(ctx, wanted, flags.detach, consent{question: "Replace " + text.List(servers) + "?"})
		})
	})
	addDetachFlag(command, &flags.detach)
	return command
}

func (a *app) nodeRemoveCommand() *cobra.Command {
	request := protocol.Request{Operation: cluster.Destroy}
	command := a.serversCommand("remove", "Take the servers out of the cluster, delete them, and print the edit that the spec needs", func(ctx context.Context, servers []string) error {
		return a.onCluster(ctx, func(t *target) error {
			request.Servers = servers
			wanted, err := t.destruction(request)
			if err != nil {
				return err
			}
			applied, err := t.blobs.Desired(ctx, t.state.Cluster, t.state.Desired)
			if err != nil {
				return err
			}
			wanted.specEdits = applied.SpecEditsToRemove(servers, cluster.Names(t.state.Roster))
			return t.carryOut(ctx, wanted, false, consent{question: "Remove " + text.List(servers) + "?"})
		})
	})
	a.addClusterFlag(command)
	addDeleteVolumesFlag(command, &request.Options)
	command.Flags().BoolVar(&request.Force, "force", false, "go on if the node cannot be drained or deleted; etcd's quorum is never forced")
	return command
}
