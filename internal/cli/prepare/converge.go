package prepare

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

// ConvergeOptions is the flags of slipway converge.
type ConvergeOptions struct {
	protocol.ConvergeFlags
	// Kubeconfig and Context, if set, replace those of the spec.
	Kubeconfig string
	Context    string
}

// ForConverge loads the spec and returns the request to converge its Kubernetes cluster.
func ForConverge(ctx context.Context, connector *target.Connector, options ConvergeOptions) (Request, error) {
	loaded, err := connector.LoadSpecWithEnrolled(ctx, spec.Options{})
	if err != nil {
		return Request{}, err
	}
	if options.Kubeconfig != "" {
		loaded.SetKubeconfigFile(options.Kubeconfig)
	}
	if !loaded.Desired.HasKubeconfig() {
		return Request{}, exit.Usagef(
			"there is no kubeconfig; name one with --kubeconfig, or in the spec as kubernetes.kubeconfig")
	}
	if options.Context != "" {
		loaded.Desired.Kubernetes.Context = options.Context
	}

	gathered, err := bundle.ForConvergence(ctx, loaded, BundleOperator(connector))
	if err != nil {
		return Request{}, err
	}
	request := newConvergeRequest(loaded.Cluster, connector.Console.Actor(), options.ConvergeFlags)
	request.Desired = gathered.Digest
	return Request{Request: request, Bundle: gathered}, nil
}

// ForConvergeOfApplied returns the request to converge with the desired state and the credentials of the last apply.
// Those are stored already.
func ForConvergeOfApplied(state cluster.State, actor string, flags protocol.ConvergeFlags) (protocol.Request, error) {
	if state.Desired == "" || state.Destroyed {
		return protocol.Request{}, fmt.Errorf(
			"cluster %s has no applied spec to converge by; name one with -f", state.Cluster)
	}
	request := newConvergeRequest(state.Cluster, actor, flags)
	request.Desired = state.Desired
	request.Credentials = state.Credentials
	return request, nil
}

func newConvergeRequest(clusterName, actor string, flags protocol.ConvergeFlags) protocol.Request {
	var givenFlags []string
	if flags.DryRun {
		givenFlags = append(givenFlags, "--dry-run")
	}
	if flags.NoHeal {
		givenFlags = append(givenFlags, "--no-heal")
	}
	return protocol.Request{
		Cluster:     clusterName,
		Operation:   cluster.Converge,
		Flags:       protocol.Flags{ConvergeFlags: flags},
		Detail:      strings.Join(givenFlags, " "),
		RequestedBy: actor,
	}
}
