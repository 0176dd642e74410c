package kubernetes

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/client/kubeconfig"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/client/webprobe"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// notYet is the kind of failure that means that there is no kubeconfig, or no way to its API, so far.
const notYet = failure.NotReady

// access is all that Temporal holds about the way to an API.
type access struct {
	*desired.Kubernetes
	credentials protocol.Credentials
	kubeconfig  []byte
	// through is nil if the API is reached directly.
	through *protocol.Target
}

// readAccess connects to nothing but Temporal. Its failures have a kind, unless they are Temporal's.
func (a *activities) readAccess(ctx context.Context, ref protocol.KubeRef) (found access, err error) {
	ref, err = a.resolve(ctx, ref)
	if err != nil {
		return found, err
	}
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return found, err
	}
	found.Kubernetes = p.Kubernetes
	if !p.HasKubeconfig() {
		return found, notYet.Errorf("the spec names no kubeconfig; set kubernetes.version or kubernetes.kubeconfig, and apply")
	}
	found.credentials, err = a.blobs.Credentials(ctx, ref.Cluster, ref.Credentials)
	if err != nil {
		return found, err
	}
	output := found.Kubeconfig.Output
	if output != nil {
		found.kubeconfig, err = a.output(ctx, ref.Cluster, *output)
	} else {
		found.kubeconfig, err = a.secret(found.credentials, desired.KubeconfigSecret)
	}
	if err == nil {
		found.through, err = a.through(ctx, p, found.credentials)
	}
	return found, err
}

// resolve takes a reference with no plan for that of the last apply.
func (a *activities) resolve(ctx context.Context, ref protocol.KubeRef) (protocol.KubeRef, error) {
	if ref.Desired != "" {
		return ref, nil
	}
	state, err := entity.Cluster(ctx, a.client, ref.Cluster)
	ref.Desired, ref.Credentials = state.UnlessDestroyed().Desired, state.Credentials
	if err == nil && ref.Desired == "" {
		err = notYet.Errorf("cluster %s has not been applied; run slipway apply", ref.Cluster)
	}
	return ref, err
}

func (a *activities) secret(credentials protocol.Credentials, name string) ([]byte, error) {
	sealed, stored := credentials.Secrets[name]
	if !stored {
		return nil, notYet.Errorf("the secret %s has not been stored; run slipway apply", name)
	}
	value, err := a.Key.Open(sealed)
	return value, failure.Permanent.Wrap(err)
}

func (a *activities) server(ctx context.Context, cluster, name string) (protocol.ServerState, error) {
	return entity.Server(ctx, a.client, cluster, name, protocol.StatusFilter{EventsAfter: math.MaxInt32})
}

func (a *activities) output(ctx context.Context, cluster string, ref desired.OutputRef) (_ []byte, err error) {
	if ref.Server == "" {
		ref.Server, err = a.freshest(ctx, cluster)
		if err != nil {
			return nil, err
		}
	}
	state, err := a.server(ctx, cluster, ref.Server)
	if err != nil {
		return nil, err
	}
	outputs, err := a.blobs.Outputs(ctx, cluster, state.Entry(ref.Task).Outputs)
	if sealed, found := outputs.Secrets[ref.Name]; found {
		value, err := a.Key.Open(sealed)
		return value, failure.Permanent.Wrap(err)
	}
	if plain, found := outputs.Values[ref.Name]; found || err != nil {
		return plain, err
	}
	written := slices.Concat(slices.Sorted(maps.Keys(outputs.Secrets)), slices.Sorted(maps.Keys(outputs.Values)))
	return nil, notYet.Errorf("there is no kubeconfig yet: %s on %s has written no $SLIPWAY_SECRET_OUTPUTS/%s%s", ref.Task, ref.Server, ref.Name, text.Suggest(ref.Name, written))
}

func (a *activities) through(ctx context.Context, p *desired.Cluster, credentials protocol.Credentials) (*protocol.Target, error) {
	bastion := p.Kubernetes.ThroughBastion
	// The first server behind the bastion knows the key that it had on first contact.
	i := slices.IndexFunc(p.Servers, func(s desired.Server) bool {
		own := s.SSH.Bastion
		return s.Name == p.Kubernetes.ThroughServer || bastion != nil && own != nil && own.Address == bastion.Address && own.Port == bastion.Port
	})
	var state protocol.ServerState
	if i >= 0 {
		var err error
		state, err = a.server(ctx, p.Name, p.Servers[i].Name)
		if err != nil {
			return nil, err
		}
	}
	if bastion != nil {
		state.Host = desired.Host{SSH: desired.SSH{Bastion: bastion}}
		state.Keys = credentials.KeysFor(state.Host)
		return &protocol.Target{Hop: *state.Target().Via}, nil
	}
	if i < 0 {
		return nil, nil
	}
	state.SetHost(p.Servers[i].Host, credentials.KeysFor(p.Servers[i].Host))
	if state.Host.Hetzner != nil && state.HostKey == "" {
		return nil, notYet.Errorf("the Kubernetes API is reached through %s, which has not been made yet; run slipway apply", state.Name)
	}
	own := state.Host.SSH.Bastion
	if own != nil && own.Server != "" && state.Bastion.Address == "" {
		return nil, notYet.Errorf("the Kubernetes API is reached through %s, which no run has reached by way of %s yet; run slipway apply", state.Name, own.Server)
	}
	return new(state.Target()), nil
}

// link is an open way to an API.
type link struct {
	access
	*kubeclient.Client
	ssh *sshconn.Tunnel
	// tunnel is nil if the API is reached directly.
	tunnel webprobe.Dialer
}

// connect fails as Unreachable if the tunnel's host does not answer, and as Refused if trying again is no use.
func (a *activities) connect(ctx context.Context, found access) (*link, error) {
	options := kubeconfig.Options{Context: found.Context, Server: found.APIServer}
	if found.Kubeconfig.Output != nil {
		options.NoExec = "which a task's output may never do; have the task write one with a token or a client certificate"
	} else if !a.AllowExec {
		options.NoExec = "which this worker does not allow; start it with --allow-local, or use a token or a client certificate"
	}
	config, err := kubeconfig.Unpack(found.kubeconfig, options)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	l := &link{access: found}
	if found.through != nil {
		l.ssh, err = a.pool.Tunnel(ctx, *found.through)
		if failure.KindOf(err) == failure.Unreachable {
			return nil, failure.Unreachable.Errorf("cannot reach %s, through which the Kubernetes API is reached: %s", found.through.Address, failure.Message(err))
		} else if err != nil {
			return nil, failure.Permanent.Errorf("the tunnel to the Kubernetes API: %s", failure.Message(err))
		}
		l.tunnel = l.ssh.Dial
	}
	l.Client, err = kubeclient.New(config, l.tunnel)
	if err != nil {
		l.close()
		return nil, failure.Permanent.Errorf("the kubeconfig cannot be used: %v", err)
	}
	return l, nil
}

func (a *activities) open(ctx context.Context, ref protocol.KubeRef) (*link, error) {
	found, err := a.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	return a.connect(ctx, found)
}

func (l *link) close() {
	if l != nil && l.Client != nil {
		l.Close()
	}
	if l != nil && l.ssh != nil {
		l.ssh.Close()
	}
}
