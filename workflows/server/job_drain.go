package server

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// isNode reports whether the server may have a node that a change would disturb.
func (j *job) isNode() bool {
	return j.Run.Drain != nil && (j.Run.Operation == cluster.Node || j.server.NodeEntry().HasRun())
}

func (j *job) node() protocol.NodeRef {
	ref := protocol.NodeRef{KubeRef: protocol.KubeRef{Cluster: j.server.Cluster}, Names: j.server.NodeNames()}
	if j.Run.Operation == cluster.Apply {
		ref.Desired, ref.Credentials = j.Run.Desired, j.Run.Credentials
	}
	return ref
}

// vacate comes before a change that takes the server down. For good, it goes on to leave etcd and delete the node.
func (j *job) vacate(ctx workflow.Context, forGood bool) error {
	if !j.isNode() || j.NodeDrained && !forGood {
		return j.leave(ctx, forGood)
	}
	if j.server.Host.Node != nil {
		standing, err := j.standing(ctx)
		if err != nil || !standing.ClusterExists() {
			return cmp.Or(err, j.leave(ctx, forGood))
		}
	}
	err := j.withdrawNode(ctx, forGood)
	if err != nil && ctx.Err() == nil {
		j.StopsRollout = true
	}
	return err
}

func (j *job) withdrawNode(ctx workflow.Context, forGood bool) error {
	if _, err := j.checkQuorum(ctx, forGood); err != nil {
		return err
	}
	if err := j.leave(ctx, forGood); err != nil {
		return err
	}
	if !j.MachineGone {
		if err := j.unlessForced(ctx, j.drain(ctx, true)); err != nil {
			return err
		}
	}
	j.NodeDrained, j.NodeDisrupted = true, true
	if !forGood {
		return nil
	}
	// The drain may have taken minutes.
	member, err := j.checkQuorum(ctx, true)
	if err == nil && member != nil {
		removal := protocol.RemoveEtcdMemberRequest{Cluster: j.server.Cluster, Server: j.server.Name, MemberID: member.ID}
		_, err = wf.ExecuteWithRetry(ctx, j.kubePatience("etcd"), wf.WaitForCancelOptions("take "+j.server.Name+" out of etcd"), protocol.RemoveEtcdMember, removal)
		if err == nil {
			j.server.LogServerEvent("left etcd", j.cause(ctx))
		}
	}
	if err != nil {
		return err
	}
	err = j.deleteNode(ctx)
	if err == nil {
		j.server.LogServerEvent("deleted its node", j.cause(ctx))
	}
	return j.unlessForced(ctx, err)
}

// unlessForced lets a destroy go on without the API. It never excuses etcd's quorum.
func (j *job) unlessForced(ctx workflow.Context, err error) error {
	if err == nil || ctx.Err() != nil || !j.Run.Force || j.Run.Operation != cluster.Destroy {
		return err
	}
	j.warn(failure.Message(err))
	return nil
}

func (j *job) deleteNode(ctx workflow.Context) error {
	_, err := wf.ExecuteWithRetry(ctx, j.kubePatience("the Kubernetes API"), wf.Options("delete node "+j.node().Names[0]), protocol.DeleteNode, j.node())
	return err
}

// checkQuorum returns the server's member of etcd, if it has one.
func (j *job) checkQuorum(ctx workflow.Context, forGood bool) (*kubeadm.EtcdMember, error) {
	if !j.server.Host.IsControlPlane() {
		return nil, nil //nolint:nilnil // A worker has none.
	}
	members, err := wf.ExecuteWithRetry(ctx, j.kubePatience("etcd"), wf.Options("look at etcd's members"), protocol.ListEtcdMembers, j.server.Cluster)
	if err != nil {
		return nil, err
	}
	member, check := members.Find(j.node().Names[0], j.server.PrivateIP, j.server.PublicIP), members.CheckStop
	if forGood {
		check = members.CheckRemove
	}
	if err := check(member); err != nil {
		return nil, failure.Permanent.Errorf("left as it is: %v", err)
	}
	return member, nil
}

// drain cordons the node and empties it. If that fails, it lifts the cordon again, unless someone else had set it.
func (j *job) drain(ctx workflow.Context, passing bool) error {
	j.server.Cordoned = true
	found, err := j.cordon(ctx, protocol.CordonRequest{Temporary: true})
	if err == nil && found {
		err = wf.Poll(ctx, &j.WaitingFor, func() (publish.Wait, error) {
			eviction := protocol.DrainRequest{NodeRef: j.node(), Force: j.Run.Drain.Force}
			left, err := wf.ExecuteWithRetry(ctx, j.kubePatience("the Kubernetes API"), wf.Options("drain "+j.server.Name), protocol.DrainNode, eviction)
			if left != "" {
				left = "the drain to evict " + left
			}
			return publish.Wait{Reason: left, Limit: time.Duration(j.Run.Drain.Timeout)}, err
		})
	}
	switch {
	case err == nil && !found:
		j.server.Cordoned = false
	case err == nil:
		j.server.LogServerEvent("drained its node", j.cause(ctx))
		if !passing {
			_, err = j.cordon(ctx, protocol.CordonRequest{})
		}
	case found && !j.dismissed:
		_, liftErr := j.cordon(wf.Uncancellable(ctx), protocol.CordonRequest{Uncordon: true, Temporary: true})
		if liftErr != nil {
			j.warn("its node is still cordoned, until the next apply: " + failure.Message(liftErr))
		}
	}
	return err
}

func (j *job) cordon(ctx workflow.Context, cordon protocol.CordonRequest) (found bool, err error) {
	verb := "cordon "
	cordon.NodeRef = j.node()
	if cordon.Uncordon {
		verb = "uncordon "
	}
	found, err = wf.ExecuteWithRetry(ctx, j.kubePatience("the Kubernetes API"), wf.WaitForCancelOptions(verb+j.server.Name), protocol.CordonNode, cordon)
	if err == nil && (cordon.Uncordon || !cordon.Temporary) {
		j.server.Cordoned = false
	}
	return found, err
}

// comeBack puts a server that has been vacated back to work. One on which something has failed stays cordoned, until an apply that succeeds.
func (j *job) comeBack(ctx workflow.Context) error {
	troubled := slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return s == dag.Failed || s == dag.Unknown })
	// A new machine is not ready before all its tasks have run.
	early := j.Created && slices.ContainsFunc(j.Statuses, func(s dag.Status) bool { return !s.IsFinal() })
	due := j.NodeDrained || j.server.Cordoned && j.Run.Operation == cluster.Apply && j.Run.Drain != nil
	if due && !troubled && !early && j.StopReason == "" && (j.server.HasJoined() || j.server.Host.Node == nil) {
		if err := j.awaitNode(ctx); err != nil {
			j.StopsRollout = ctx.Err() == nil
			return err
		}
		if _, err := j.cordon(ctx, protocol.CordonRequest{Uncordon: true, Temporary: true}); err != nil {
			return err
		}
		j.NodeDrained = false
		j.server.LogServerEvent("its node is ready again", j.cause(ctx))
	}
	return j.rejoin(ctx)
}

func (j *job) awaitNode(ctx workflow.Context) error {
	return wf.Poll(ctx, &j.WaitingFor, func() (publish.Wait, error) {
		check := protocol.CheckNodeRequest{NodeRef: j.node(), Version: j.server.NodeVersion, BootID: j.BootIDAfter}
		reason, err := wf.ExecuteWithRetry(ctx, j.kubePatience("the Kubernetes API"), wf.Options("look at node "+check.Names[0]), protocol.CheckNode, check)
		if err == nil && reason == "" && j.server.Host.IsControlPlane() {
			var members kubeadm.EtcdMembers
			members, err = wf.ExecuteWithRetry(ctx, j.kubePatience("etcd"), wf.Options("look at etcd's members"), protocol.ListEtcdMembers, j.server.Cluster)
			member := members.Find(check.Names[0])
			if member == nil || member.Problem != "" || member.Learner {
				reason = "its etcd is not a healthy member"
			}
		}
		if reason != "" {
			reason = "its node to be ready: " + reason
		}
		return publish.Wait{Reason: reason, Limit: time.Duration(j.Run.Drain.ReadyTimeout)}, err
	})
}

// bury takes the node of a machine that no longer exists out of the cluster, so that its successor can join.
func (j *job) bury(ctx workflow.Context) error {
	if !j.isNode() {
		return nil
	}
	j.MachineGone = true
	return j.vacate(ctx, true)
}
