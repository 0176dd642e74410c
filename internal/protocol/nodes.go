package protocol

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Activities on the nodes and the control planes of a Kubernetes cluster.
const (
	ReadBootstrapState MainActivity[string, kubeadm.BootstrapState] = "ReadStanding"
	// CreateJoinToken asks any control plane that answers for a token that lasts half an hour.
	CreateJoinToken ChangeActivity[JoinTokenRequest, JoinToken] = "Invite"
	// ListEtcdMembers fails as Unreachable if no control plane's etcd answers.
	ListEtcdMembers ChangeActivity[string, kubeadm.EtcdMembers] = "ReadEtcd"
	// InspectEtcdMembers is ReadEtcd for a read-only command.
	InspectEtcdMembers MainActivity[string, kubeadm.EtcdMembers]     = "ReadEtcd"
	RemoveEtcdMember   ChangeActivity[RemoveEtcdMemberRequest, None] = "RemoveEtcdMember"
	// ResetNode stops Kubernetes on a host that outlives its place in the cluster.
	ResetNode ChangeActivity[Target, None] = "ResetNode"

	CordonNode ChangeActivity[CordonRequest, bool] = "CordonNode"
	// DrainNode evicts for a while, and says which pods are left.
	DrainNode  ChangeActivity[DrainRequest, string] = "DrainNode"
	DeleteNode ChangeActivity[NodeRef, None]        = "DeleteNode"
	// CheckNode says why a node is not ready, if it is not.
	CheckNode        ChangeActivity[CheckNodeRequest, string]     = "CheckNode"
	ListNodes        MainActivity[string, []Node]                 = "ListNodes"
	ResealKubeconfig MainActivity[KubeconfigRequest, seal.Sealed] = "ResealKubeconfig"

	// RebootHost returns the host's boot ID. If that is the one given, it has also asked for a reboot.
	RebootHost ChangeActivity[RebootRequest, string] = "RebootHost"
)

// Workflows through which a command asks a worker about Kubernetes.
const (
	NodesWorkflow      = "Nodes"
	KubeconfigWorkflow = "Kubeconfig"
)

// NodeAction is what the operation node does.
type NodeAction string

// The actions.
const (
	CordonAction   NodeAction = "cordon"
	UncordonAction NodeAction = "uncordon"
	DrainAction    NodeAction = "drain"
	RebootAction   NodeAction = "reboot"
)

// IsValid reports whether this is one of the actions.
func (a NodeAction) IsValid() bool {
	return slices.Contains([]NodeAction{CordonAction, UncordonAction, DrainAction, RebootAction}, a)
}

// JoinTokenRequest is a server that is about to join.
type JoinTokenRequest struct {
	Cluster      string `json:"cluster"`
	Server       string `json:"server"`
	ControlPlane bool   `json:"control_plane,omitempty"`
}

// JoinToken lets one server join.
type JoinToken struct {
	Token          seal.Sealed `json:"token,omitempty"`
	CAHash         string      `json:"ca_hash,omitempty"`
	CertificateKey seal.Sealed `json:"certificate_key,omitempty"`
}

// JoinConfig is what the node task is told beyond its parameters. None of it counts as a change.
type JoinConfig struct {
	Action     kubeadm.Action `json:"action,omitempty"`
	Name       string         `json:"name"`
	ProviderID string         `json:"provider_id,omitempty"`
	Endpoint   string         `json:"endpoint"`
	JoinToken
}

// RemoveEtcdMemberRequest takes a member out of etcd, by way of any control plane but its own.
type RemoveEtcdMemberRequest struct {
	Cluster  string `json:"cluster"`
	Server   string `json:"server"`
	MemberID uint64 `json:"member"`
}

// NodeRef finds a node under the first of its names that one has. With no Plan, the last apply's says how to reach the API.
type NodeRef struct {
	KubeRef
	Names []string `json:"names"`
}

// CordonRequest makes a node unschedulable or, with Lift, schedulable. Its result says whether there is such a node.
type CordonRequest struct {
	NodeRef
	Uncordon bool `json:"lift,omitempty"`
	// Temporary is true for the cordon around one change. It neither replaces nor lifts one that someone else has set.
	Temporary bool `json:"passing,omitempty"`
}

// DrainRequest empties a node.
type DrainRequest struct {
	NodeRef
	Force bool `json:"force,omitempty"`
}

// CheckNodeRequest asks whether a node is ready, and has said so with this version and since this boot, if they are given.
type CheckNodeRequest struct {
	NodeRef
	Version string `json:"version,omitempty"`
	BootID  string `json:"boot,omitempty"`
}

// Node is a Kubernetes node, a server that should be one, or both. Its JSON is what scripts get.
type Node struct {
	Server string `json:"server,omitempty"`
	Name   string `json:"node,omitempty"`
	Role   string `json:"role,omitempty"`
	// State is ready, not-ready, or absent for a server with no node.
	State      string `json:"state"`
	Cordoned   bool   `json:"cordoned,omitempty"`
	Version    string `json:"version,omitempty"`
	ProviderID string `json:"provider_id,omitempty"`
	// Etcd is leader, member, learner, down or unknown on a control plane.
	Etcd string `json:"etcd,omitempty"`
}

// KubeconfigRequest asks for the cluster's kubeconfig, sealed to the asking command's own key.
type KubeconfigRequest struct {
	Cluster string         `json:"cluster"`
	Reader  seal.Recipient `json:"reader"`
}

// RebootRequest is for a host that still has this boot ID.
type RebootRequest struct {
	Target Target `json:"target"`
	BootID string `json:"boot,omitempty"`
}

// NodeNames returns what the server's node may be called.
func (s *ServerState) NodeNames() []string {
	switch {
	case s.NodeName != "":
		return []string{s.NodeName}
	case s.Host.Node != nil:
		return []string{s.Host.Node.Name}
	}
	return []string{s.Name, desired.HetznerName(s.Cluster, s.Name)}
}

// NodeEntry returns the ledger's record of the task that makes the server a node. It is pending if there is no such task.
func (s *ServerState) NodeEntry() ledger.Entry {
	return s.Entry(cmp.Or(s.Host.Node, &desired.KubeadmNode{}).Task)
}

// HasJoined reports whether the node task has been completed on this machine, whatever a probe has made of it since.
func (s *ServerState) HasJoined() bool {
	entry := s.NodeEntry()
	return !s.Removed && (entry.State == ledger.Completed || entry.IsUnverified() && entry.Content != "")
}
