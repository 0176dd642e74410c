package server

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/publisher"
)

func (j *job) isNodeTask(task string) bool {
	return j.server.Host.Node != nil && j.server.Host.Node.Task == task
}

// enrol works out what the node task is told in its next attempt. Each gets a new invitation, since they are short-lived.
func (j *job) enrol(ctx workflow.Context, operation op.Op) error {
	m, host := &j.server.Machine, j.server.Host
	standing, err := j.standing(ctx)
	if err != nil {
		return err
	}
	m.NodeName = cmp.Or(m.NodeName, host.Node.Name)
	j.JoinConfig = &protocol.JoinConfig{Name: m.NodeName, Endpoint: cmp.Or(standing.Endpoint, host.Node.Endpoint)}
	if m.ProviderID != 0 {
		j.JoinConfig.ProviderID = fmt.Sprintf("hcloud://%d", m.ProviderID)
	}
	if operation == op.Install {
		j.JoinConfig.Action, err = standing.ChooseAction(j.server.Name, host.IsControlPlane())
		if err != nil {
			return failure.Permanent.Wrap(err)
		}
	}
	if j.JoinConfig.Action == kubeadm.Join {
		invitee := protocol.JoinTokenRequest{Cluster: j.server.Cluster, Server: j.server.Name, ControlPlane: host.IsControlPlane()}
		j.JoinConfig.JoinToken, err = wf.ExecuteWithRetry(ctx, j.kubePatience("a control plane to join"), wf.Options("get an invitation for "+m.NodeName), protocol.CreateJoinToken, invitee)
		if err != nil {
			return err
		}
	}
	if err := j.findEndpoint(ctx, operation == op.Install && host.IsControlPlane()); err != nil {
		return err
	}
	news := cluster.Kubernetes{Initialised: standing.ClusterExists(), Endpoint: j.JoinConfig.Endpoint}
	if j.JoinConfig.Action == kubeadm.Init {
		news.InitNode = j.server.Name
	} else if standing.Initialised && standing.Endpoint != "" {
		return nil
	}
	return j.tellCluster(ctx, news)
}

// findEndpoint asks the balancer if nothing else says. A control plane goes behind it first, since kubeadm reaches even its own API that way.
func (j *job) findEndpoint(ctx workflow.Context, enlist bool) error {
	node := j.server.Host.Node
	if node.APIService == "" || !enlist && j.JoinConfig.Endpoint != "" {
		return nil
	}
	errand := protocol.PublisherRequest{Op: protocol.PublisherPreregister, Owner: j.Run.Owner, Source: publish.Source{Desired: j.Run.Desired, Credentials: j.Run.Credentials}, Names: []string{node.APIService}}
	if enlist {
		errand.Mark.Server = j.server.Name
	}
	done, err := publisher.RequestWithRetry(ctx, "put "+j.server.Name+" behind the API's load balancer", errand)
	if err != nil {
		return err
	}
	j.notePublication(ctx, done.Report)
	if done.Endpoint == "" {
		return failure.Permanent.Errorf("the API's load balancer is not ready: %v", cmp.Or(done.Report.Err(), errors.New("it has no address")))
	}
	known := j.JoinConfig.Endpoint
	if known != "" && known != done.Endpoint && j.JoinConfig.Action != kubeadm.Init {
		return failure.Permanent.Errorf("the cluster was initialised for the address %s, but its load balancer now has %s; Slipway cannot move an API", known, done.Endpoint)
	}
	j.JoinConfig.Endpoint = done.Endpoint
	return nil
}

// enrolled follows an attempt of the node task that has succeeded.
func (j *job) enrolled(ctx workflow.Context, operation op.Op) {
	switch {
	case operation == op.Delete:
		j.server.NodeName, j.server.NodeVersion = "", ""
	// With no enrolment the attempt is an earlier run's, which may have been for another version.
	case j.JoinConfig == nil:
		j.server.NodeVersion = ""
	case operation == op.Update, operation == op.Install && j.server.NodeVersion == "":
		j.server.NodeVersion = j.server.Host.Node.Version
	}
	if j.JoinConfig != nil && j.JoinConfig.Action == kubeadm.Init {
		// Should this fail, the ledger says as much, and the next join records it.
		_ = j.tellCluster(wf.Uncancellable(ctx), cluster.Kubernetes{Initialised: true})
	}
	j.JoinConfig = nil
}

func (j *job) standing(ctx workflow.Context) (kubeadm.BootstrapState, error) {
	return wf.Execute(ctx, wf.Options("ask whether Kubernetes exists"), protocol.ReadBootstrapState, j.server.Cluster)
}

func (j *job) tellCluster(ctx workflow.Context, news cluster.Kubernetes) error {
	update := protocol.ClusterChange{Cluster: j.server.Cluster, Change: cluster.Change{Nonce: j.Run.Nonce, Kubernetes: &news}}
	_, err := wf.Execute(ctx, wf.Options("record how Kubernetes stands"), protocol.RecordChange, update)
	return err
}

func (j *job) kubePatience(subject string) wf.RetryPolicy {
	limit := time.Duration(j.Run.Drain.ReadyTimeout)
	if j.Run.Force && j.Run.Operation == cluster.Destroy {
		limit = min(limit, wf.BriefTimeout)
	}
	return wf.RetryPolicy{Subject: subject, Timeout: limit, WaitingFor: &j.WaitingFor}
}
