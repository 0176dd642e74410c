package starter

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

type convergeFlags struct {
	protocol.ConvergeFlags
	kubeconfig, context string
	detach              bool
}

func (a *app) convergeCommand() *cobra.Command {
	var flags convergeFlags
	command := &cobra.Command{
		Use:     "converge",
		GroupID: "build",
		Short:   "Label the Kubernetes nodes, and wait until the cluster serves",
		Long: `Label the Kubernetes nodes, wait for the spec's gates, and heal what holds them up, as the end
of an apply does. It touches no server, and a spec with only a name is enough.

With --cluster in place of a spec, it uses the spec and the kubeconfig of the last apply.`,
		Example: "  slipway converge --dry-run\n  slipway converge --kubeconfig ~/.kube/config --context shop --no-heal",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.cluster != "" && len(a.files) == 0 {
				return a.convergeApplied(command.Context(), flags)
			}
			return a.converge(command.Context(), flags)
		},
	}
	a.addClusterFlag(command)
	addDetachFlag(command, &flags.detach)
	command.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "use this `file` in place of kubernetes.kubeconfig")
	command.Flags().StringVar(&flags.context, "context", "", "use the context with this `name` in place of kubernetes.context")
	command.Flags().BoolVar(&flags.DryRun, "dry-run", false, "look once at every gate, say what would be labelled and healed, and change nothing")
	command.Flags().BoolVar(&flags.NoHeal, "no-heal", false, "wait for the gates, but heal nothing")
	return command
}

func (f convergeFlags) request(clusterName string) protocol.Request {
	request := protocol.Request{Cluster: clusterName, Operation: cluster.Converge, RequestedBy: whoAsks()}
	request.ConvergeFlags = f.ConvergeFlags
	if f.DryRun {
		request.Detail = "--dry-run"
	}
	if f.NoHeal {
		request.Detail = strings.TrimSpace(request.Detail + " --no-heal")
	}
	return request
}

func (a *app) converge(ctx context.Context, flags convergeFlags) error {
	s, err := a.loadFleet(ctx, runFlags{}, "")
	if err != nil {
		return err
	}
	if flags.kubeconfig != "" {
		s.SetKubeconfigFile(flags.kubeconfig)
	}
	if !s.Desired.HasKubeconfig() {
		return usagef("there is no kubeconfig; name one with --kubeconfig, or in the spec as kubernetes.kubeconfig")
	}
	s.Desired.Kubernetes.Context = cmp.Or(flags.context, s.Desired.Kubernetes.Context)
	b, err := bundle.ForConvergence(ctx, s, a.operator())
	if err != nil {
		return err
	}
	wanted := application{Bundle: b, request: flags.request(s.Cluster)}
	// The cloud token is of no use here, so it is not stored.
	wanted.request.Desired, a.settings.HetznerToken = b.Digest, ""
	return a.onSpec(ctx, s.Identity, func(t *target) error {
		return t.run(ctx, wanted, flags.detach, func(*protocol.Request) error { return nil })
	})
}

func (a *app) convergeApplied(ctx context.Context, flags convergeFlags) error {
	if flags.kubeconfig+flags.context != "" {
		return usagef("--kubeconfig and --context need a spec; name one with -f, or leave them out to use the last apply's")
	}
	return a.onCluster(ctx, func(t *target) error {
		if t.state.Desired == "" || t.state.Destroyed {
			return fmt.Errorf("cluster %s has no applied spec to converge by; name one with -f", t.state.Cluster)
		}
		request := flags.request(t.state.Cluster)
		request.Desired, request.Credentials = t.state.Desired, t.state.Credentials
		if err := t.checkDetach(flags.detach); err != nil {
			return err
		}
		workflowID, err := t.launch(ctx, request, func(*protocol.Request) error { return nil })
		if err != nil {
			return err
		}
		return t.finish(ctx, application{request: request}, workflowID, flags.detach)
	})
}
