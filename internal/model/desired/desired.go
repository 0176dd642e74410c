// Package desired defines the desired state of a cluster: a spec in which all inheritance, defaults and references have
// been resolved, so that it says exactly what each server is and what it runs.
//
// Start with Cluster. Package spec builds one from the user's files, and package changeset compares it with what
// exists. The desired state holds no secrets, only their names. Its JSON is stored in Temporal and hashed, so JSON tags
// and the order of fields must not change.
package desired

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Format is the version of the JSON that this package writes.
const Format = 1

// MaxServers is the most servers that a cluster can have, including its enrolled machines.
const MaxServers = 5000

// RoleControlPlane is the role whose servers are changed one at a time.
const RoleControlPlane = "control-plane"

// Cluster is the desired state of one cluster.
type Cluster struct {
	Format      int    `json:"format"`
	Name        string `json:"cluster"`
	Environment string `json:"environment,omitempty"`
	// SpecDigest identifies the spec and its task files. It is the same on every operator's machine.
	SpecDigest digest.Digest `json:"spec,omitempty"`
	Servers    []Server      `json:"servers"`
	// Tasks holds each distinct task once, so that the size of a pool does not multiply its tasks.
	Tasks    []Task           `json:"tasks"`
	Barriers []Barrier        `json:"barriers,omitempty"`
	Hetzner  HetznerResources `json:"cloud,omitzero"`
	// Rollout limits the changes that do not belong to a task, such as a resize.
	Rollout  dag.Limit `json:"rollout,omitzero"`
	Services Services  `json:"services,omitempty"`
	// ImageToBuild is set if this describes the build of an image. The only server is then the temporary builder.
	ImageToBuild string `json:"image,omitempty"`
	// KeySets holds each distinct list of authorized SSH keys once, under its digest.
	KeySets map[digest.Digest][]string `json:"key_sets,omitempty"`
	// Kubernetes is nil if the spec has no kubernetes section.
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Sync       Sync        `json:"sync,omitzero"`
	Fleet      Fleet       `json:"fleet,omitzero"`
	EventSinks []EventSink `json:"sinks,omitempty"`
	// Enrollment is nil if the spec does not let machines enroll.
	Enrollment *Enrollment `json:"enrollment,omitempty"`
}

// Server is a host and its tasks.
type Server struct {
	Host
	// Tasks are indexes into Cluster.Tasks, in the order in which the spec lists them.
	Tasks []int `json:"tasks"`
}

// Host describes a server and how to connect to it.
type Host struct {
	Name          string            `json:"name"`
	RenamedFrom   string            `json:"renamed_from,omitempty"`
	Role          string            `json:"role"`
	Pool          string            `json:"pool,omitempty"`
	FailureDomain string            `json:"failure_domain,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Protect       bool              `json:"protect,omitempty"`
	ParallelTasks int               `json:"parallel_tasks"`
	// Address and PrivateAddress are those of an existing host.
	Address        string `json:"address,omitempty"`
	PrivateAddress string `json:"private_address,omitempty"`
	// Hetzner is set for a server that Slipway creates, and is nil for an existing host.
	Hetzner *HetznerServer `json:"hetzner,omitempty"`
	// Node is set for a node of a Kubernetes cluster that Slipway builds.
	Node      *KubeadmNode `json:"node,omitempty"`
	SSH       SSH          `json:"ssh"`
	FleetNode FleetNode    `json:"model,omitzero"`
	// Enrolled is true if Address was reported by the machine when it enrolled, and is not from the spec.
	Enrolled bool `json:"enrolled,omitempty"`
	// Template names the ServerTemplate of an enrolled machine that has no entry of its own in the spec.
	Template string `json:"template,omitempty"`
}

// ServerNames returns the names of the servers, in the order of Servers.
func (c *Cluster) ServerNames() []string {
	names := make([]string, len(c.Servers))
	for i, server := range c.Servers {
		names[i] = server.Name
	}
	return names
}

// FindServer returns the server that has a name, or nil.
func (c *Cluster) FindServer(name string) *Server {
	for i := range c.Servers {
		if c.Servers[i].Name == name {
			return &c.Servers[i]
		}
	}
	return nil
}

// TaskNames returns the distinct names of the tasks, sorted.
func (c *Cluster) TaskNames() []string {
	var names []string
	for _, task := range c.Tasks {
		names = append(names, task.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ArchiveDigests returns the distinct digests of the tasks' archives, sorted.
func (c *Cluster) ArchiveDigests() []digest.Digest {
	var digests []digest.Digest
	for _, task := range c.Tasks {
		for _, part := range task.Parts {
			digests = append(digests, part.Archive)
		}
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}
