package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// KubeconfigOutput is the secret output in which a control plane's node task leaves an admin's kubeconfig.
const KubeconfigOutput = "kubeconfig"

// KubeadmNode is a server's place in a Kubernetes cluster that Slipway builds.
type KubeadmNode struct {
	// Task is the one that makes the server a node, and Name what that node is called.
	Task    string `json:"task"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// APIService names the service whose balancer is in front of the API. Without one, Endpoint is a host and port.
	APIService string `json:"api_service,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
}

// Drain is how a node is emptied, and waited for afterwards.
type Drain struct {
	Timeout text.Duration `json:"timeout"`
	// Force also evicts pods that no controller would make again.
	Force        bool          `json:"force,omitempty"`
	ReadyTimeout text.Duration `json:"ready_timeout"`
}

// Backups says when and where etcd is backed up.
type Backups struct {
	// Every is zero if backups are only made when asked for.
	Every text.Duration `json:"every,omitempty"`
	Keep  int           `json:"keep"`
	// Folder is on Server or, without one, on the worker.
	Folder string `json:"folder"`
	Server string `json:"server,omitempty"`
	// Recipients are age keys that can open a backup, beside the workers' own.
	Recipients []string `json:"recipients,omitempty"`
}

// IsControlPlane reports whether the host runs etcd and the API of a cluster that Slipway builds.
func (h Host) IsControlPlane() bool { return h.Node != nil && h.Role == RoleControlPlane }

// SpecEditsToRemove says how to change the spec so that it no longer makes the given servers, nor any that has left the roster before.
func (p *Cluster) SpecEditsToRemove(servers, roster []string) (edits []string) {
	var pools []string
	for _, server := range p.Servers {
		switch {
		case !slices.Contains(servers, server.Name), server.Template != "":
		case server.Pool == "", server.Hetzner == nil && !strings.HasPrefix(server.Name, server.Pool+"-"), server.FleetNode.MachineID != "":
			edits = append(edits, "remove servers."+server.Name)
		case !slices.Contains(pools, server.Pool):
			pools = append(pools, server.Pool)
			edits = append(edits, p.poolEdit(server.Pool, func(name string) bool { return !slices.Contains(servers, name) && slices.Contains(roster, name) }))
		}
	}
	return edits
}

// poolEdit excludes just the numbers below the highest member that stays.
func (p *Cluster) poolEdit(pool string, stays func(string) bool) string {
	var staying, excluded []string
	for _, server := range p.Servers {
		if server.Pool == pool && stays(server.Name) {
			staying = append(staying, server.Name)
		}
	}
	for number, found := 1, 0; found < len(staying); number++ {
		name := pool + "-" + strconv.Itoa(number)
		if slices.Contains(staying, name) {
			found++
		} else {
			excluded = append(excluded, name)
		}
	}
	return fmt.Sprintf("in pools.%s, set count: %d and exclude: [%s]", pool, len(staying), strings.Join(excluded, ", "))
}

// DrainSettings returns nil if the plan has no way to a Kubernetes API.
func (p *Cluster) DrainSettings() *Drain {
	if !p.HasKubeconfig() {
		return nil
	}
	return &p.Kubernetes.Drain
}

// BackupEvery is zero if no backups are scheduled.
func (p *Cluster) BackupEvery() text.Duration {
	return cmp.Or(cmp.Or(p.Kubernetes, &Kubernetes{}).Backups, &Backups{}).Every
}
