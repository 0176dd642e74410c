package desired

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
)

// KubeconfigSecret names the sealed kubeconfig among the credentials.
const KubeconfigSecret = "kubeconfig"

// Kubernetes is how to reach a cluster's API, and what must hold there.
type Kubernetes struct {
	// Kubeconfig is nil if the spec names none.
	Kubeconfig *Kubeconfig `json:"kubeconfig,omitempty"`
	Context    string      `json:"context,omitempty"`
	// APIServer replaces the address in the kubeconfig.
	APIServer string `json:"api_server,omitempty"`
	// ThroughServer or ThroughBastion is set if the API is reached over SSH.
	ThroughServer  string   `json:"through_server,omitempty"`
	ThroughBastion *Bastion `json:"through_bastion,omitempty"`
	// Nodes are those that have labels or are required, sorted, and without the ignored ones.
	Nodes []Node `json:"nodes,omitempty"`
	// IgnoreNodes has each ignored node under all its names.
	IgnoreNodes []string `json:"ignore_nodes,omitempty"`
	// NodeLabelTiming is how long the node labels wait for the API.
	NodeLabelTiming Timing `json:"labelling"`
	Gates           Gates  `json:"gates"`
	// Heal is nil if healing is off.
	Heal *Heal `json:"heal,omitempty"`
	// ManifestsDigest stands for the manifests and releases, which are stored sealed.
	ManifestsDigest digest.Digest `json:"delivery,omitempty"`
	Drain           Drain         `json:"drain,omitzero"`
	Backups         *Backups      `json:"backups,omitempty"`
}

// Kubeconfig is a task's output or, without one, the secret KubeconfigSecret. An output with no server is any control plane's.
type Kubeconfig struct {
	Output *OutputRef `json:"output,omitempty"`
}

// Node is what the spec asks of one Kubernetes node.
type Node struct {
	// Names are what it may be called, the spec's spelling first.
	Names    []string          `json:"names"`
	Labels   map[string]string `json:"labels,omitempty"`
	Required bool              `json:"required,omitempty"`
}

// Timing is how long something is waited for, and how often it is looked at.
type Timing struct {
	Timeout      text.Duration `json:"timeout"`
	PollInterval text.Duration `json:"poll"`
}

// Heal is what may be done while a gate waits.
type Heal struct {
	HealLimits
	// Grace is how long a pod must have been stuck.
	Grace    text.Duration      `json:"grace"`
	Critical []CriticalWorkload `json:"critical,omitempty"`
}

// HealLimits bound the healing of one run.
type HealLimits struct {
	Cooldown   text.Duration `json:"cooldown"`
	MaxActions int           `json:"max_actions"`
}

// CriticalWorkload is a workload and the least number of replicas that it should have.
type CriticalWorkload struct {
	Workload Object `json:"workload"`
	Replicas int    `json:"replicas"`
}

// HasKubeconfig reports whether the plan says how to reach a Kubernetes API.
func (p *Cluster) HasKubeconfig() bool { return p.Kubernetes != nil && p.Kubernetes.Kubeconfig != nil }

// NodeNames returns the name and, where that cannot be another server's node, its other
// spelling: a server's node is called like the server, or like its cloud resource.
func (p *Cluster) NodeNames(name string) []string {
	isServer := func(name string) bool {
		return slices.ContainsFunc(p.Servers, func(s Server) bool { return s.Name == name })
	}
	short, isLong := strings.CutPrefix(name, HetznerName(p.Name, ""))
	if isLong && !isServer(name) && isServer(short) {
		return []string{name, short}
	}
	long := HetznerName(p.Name, name)
	if !isServer(long) {
		return []string{name, long}
	}
	return []string{name}
}
