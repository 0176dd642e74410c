package kubernetes

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/client/kubeconfig"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// drainFor is how long one activity evicts, before it lets the workflow say what is left.
const drainFor = 5 * time.Second

// onAPI sorts failures by whether waiting could help.
func (a *activities) onAPI(ctx context.Context, ref protocol.KubeRef, do func(*link) error) error {
	l, err := a.open(ctx, ref)
	if failure.KindOf(err) == notYet {
		return failure.Permanent.Errorf("%s", failure.Message(err))
	} else if err != nil {
		return err
	}
	defer l.close()
	err = do(l)
	if err != nil && failure.KindOf(err) == "" {
		return failure.Unreachable.Errorf("%s", l.Explain(err))
	}
	return err
}

// onNode does nothing if there is no such node.
func (a *activities) onNode(ctx context.Context, ref protocol.NodeRef, do func(*link, kubeclient.Machine) error) (found bool, err error) {
	err = a.onAPI(ctx, ref.KubeRef, func(l *link) error {
		machine, err := l.Machine(ctx, ref.Names)
		found = machine.Name != ""
		if !found {
			return err
		}
		return do(l, machine)
	})
	return found, err
}

func (a *activities) cordonNode(ctx context.Context, cordon protocol.CordonRequest) (bool, error) {
	return a.onNode(ctx, cordon.NodeRef, func(l *link, m kubeclient.Machine) error { return l.Cordon(ctx, m, !cordon.Uncordon, cordon.Temporary) })
}

func (a *activities) deleteNode(ctx context.Context, ref protocol.NodeRef) (protocol.None, error) {
	_, err := a.onNode(ctx, ref, func(l *link, m kubeclient.Machine) error { return l.DeleteNode(ctx, m.Name) })
	return protocol.None{}, err
}

func (a *activities) drainNode(ctx context.Context, eviction protocol.DrainRequest) (left string, err error) {
	_, err = a.onNode(ctx, eviction.NodeRef, func(l *link, m kubeclient.Machine) error {
		pods, err := l.Drain(ctx, m.Name, eviction.Force, drainFor)
		bare, isBare := errors.AsType[kubeclient.UnmanagedError](err)
		switch {
		// The pods of a node that is down serve nobody, and no kubelet would ever confirm their end.
		case m.NotReady != "" && (isBare || err == nil):
			return nil
		case isBare:
			return failure.Permanent.Errorf("no controller would make %s again; delete that by hand, or set kubernetes.drain.force", text.Line(string(bare), 200))
		}
		left = text.List(pods)
		return err
	})
	return left, err
}

func (a *activities) checkNode(ctx context.Context, check protocol.CheckNodeRequest) (reason string, err error) {
	found, err := a.onNode(ctx, check.NodeRef, func(_ *link, m kubeclient.Machine) error {
		// A build may add to the version, as in 1.34.3+local.
		version, _, _ := strings.Cut(strings.ReplaceAll(m.Version, "+", "-"), "-")
		wanted, _, _ := strings.Cut(check.Version, "-")
		switch {
		case check.BootID != "" && m.Boot != check.BootID:
			reason = "its kubelet has not reported since the boot"
		case wanted != "" && version != wanted:
			reason = "its kubelet still reports " + m.Version
		default:
			reason = m.NotReady
		}
		return nil
	})
	if !found {
		reason = "it has not registered"
	}
	return text.Line(reason, 200), err
}

func (a *activities) listNodes(ctx context.Context, clusterName string) (nodes []protocol.Node, err error) {
	var machines []kubeclient.Machine
	err = a.onAPI(ctx, protocol.KubeRef{Cluster: clusterName}, func(l *link) (err error) {
		machines, err = l.Machines(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	state, err := entity.Cluster(ctx, a.client, clusterName)
	if err != nil {
		return nil, err
	}
	servers, err := entity.Servers(ctx, a.client, clusterName, cluster.Names(state.Roster))
	for _, server := range servers {
		node := protocol.Node{State: "absent"}
		at := slices.IndexFunc(machines, func(m kubeclient.Machine) bool { return slices.Contains(server.NodeNames(), m.Name) })
		if at >= 0 {
			node, machines = nodeOf(machines[at]), slices.Delete(machines, at, at+1)
		} else if server.Host.Node == nil {
			continue
		}
		node.Server, node.Role = server.Name, server.Host.Role
		if server.Host.IsControlPlane() {
			node.Etcd = "unknown"
		}
		nodes = append(nodes, node)
	}
	for _, machine := range machines {
		nodes = append(nodes, nodeOf(machine))
	}
	return nodes, err
}

func nodeOf(m kubeclient.Machine) protocol.Node {
	node := protocol.Node{Name: m.Name, State: "ready", Cordoned: m.Cordoned, Version: m.Version, ProviderID: m.ProviderID}
	if m.NotReady != "" {
		node.State = "not-ready"
	}
	return node
}

func (a *activities) resealKubeconfig(ctx context.Context, request protocol.KubeconfigRequest) (seal.Sealed, error) {
	found, err := a.locate(ctx, protocol.KubeRef{Cluster: request.Cluster})
	if failure.KindOf(err) == notYet {
		return "", failure.Permanent.Errorf("%s", failure.Message(err))
	} else if err != nil {
		return "", err
	}
	options := kubeconfig.Options{Context: found.Context, Server: found.APIServer}
	if found.Kubeconfig.Output != nil {
		options.NoExec = "which a task's output may never do"
	}
	named, err := kubeconfig.Export(found.kubeconfig, options, request.Cluster)
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	sealed, err := request.Reader.Seal(named)
	return sealed, failure.Permanent.Wrap(err)
}

// freshest returns the control plane whose node task has last written a kubeconfig, since its certificate lasts longest.
func (a *activities) freshest(ctx context.Context, clusterName string) (string, error) {
	_, servers, err := entity.ControlPlanes(ctx, a.client, clusterName)
	if err != nil {
		return "", err
	}
	servers = slices.DeleteFunc(servers, func(s protocol.ServerState) bool { return s.NodeEntry().Outputs == "" })
	if len(servers) == 0 {
		return "", notYet.Errorf("no control plane has written a kubeconfig yet; run slipway apply or, after a recovery, slipway task config kubeadm")
	}
	return slices.MaxFunc(servers, func(a, b protocol.ServerState) int {
		return a.NodeEntry().Last.StartedAt.Compare(b.NodeEntry().Last.StartedAt)
	}).Name, nil
}
