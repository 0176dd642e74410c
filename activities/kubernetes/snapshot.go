package kubernetes

import (
	"context"
	"sync"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// snapshot reads the objects that several gates and the choice of heals share. It reads each list when it is first
// needed, and only once, so that all of them see the same state of the cluster.
type snapshot struct {
	conn  *connection
	scope kubeclient.Scope

	workloads func() ([]kubestate.Workload, error)
	pods      func() (kubestate.Pods, error)
	routes    func() (kubestate.Routes, error)
}

// newSnapshot reads workloads, pods and Services in the given scope. It always reads the routes in all of the gates'
// namespaces, since an HTTPRoute may lead to a Service in another namespace.
func newSnapshot(ctx context.Context, conn *connection, scope kubeclient.Scope) snapshot {
	api := conn.api
	routesScope := conn.settings.Gates.Namespaces
	return snapshot{
		conn:      conn,
		scope:     scope,
		workloads: sync.OnceValues(func() ([]kubestate.Workload, error) { return api.Workloads(ctx, scope) }),
		pods:      sync.OnceValues(func() (kubestate.Pods, error) { return api.Pods(ctx, scope) }),
		routes:    sync.OnceValues(func() (kubestate.Routes, error) { return api.Routes(ctx, routesScope) }),
	}
}

func (s snapshot) workloadsAndPods() ([]kubestate.Workload, kubestate.Pods, error) {
	workloads, err := s.workloads()
	if err != nil {
		return nil, kubestate.Pods{}, err
	}
	pods, err := s.pods()
	return workloads, pods, err
}

// forHeals reads what the choice of heals depends on.
func (s snapshot) forHeals(ctx context.Context, failingHosts []string) (kubestate.HealSnapshot, error) {
	state := kubestate.HealSnapshot{Settings: s.conn.settings, FailingHosts: failingHosts}

	var err error
	state.Workloads, state.Pods, err = s.workloadsAndPods()
	if err != nil {
		return state, err
	}
	if s.conn.settings.Gates.Flux != nil {
		releases, err := s.conn.api.HelmReleases(ctx, s.scope)
		if err != nil {
			return state, err
		}
		state.HelmReleases = releases.Objects
	}
	state.Namespaces, err = s.conn.api.Namespaces(ctx, s.scope)
	if err != nil || len(failingHosts) == 0 {
		return state, err
	}

	state.Routes, err = s.routes()
	if err != nil {
		return state, err
	}
	state.Services, err = s.conn.api.Services(ctx, s.scope)
	return state, err
}
