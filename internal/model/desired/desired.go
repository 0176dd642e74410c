// Package desired is a spec with everything resolved: what each server is and what it runs.
// A plan holds no secret, and its JSON is a stored format.
package desired

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Format is the version of the JSON that this package writes.
const Format = 1

// RoleControlPlane is the role whose servers change one at a time.
const RoleControlPlane = "control-plane"

// Cluster is the desired state of one cluster.
type Cluster struct {
	Format      int    `json:"format"`
	Name        string `json:"cluster"`
	Environment string `json:"environment,omitempty"`
	// SpecDigest stands for the spec and its task files, and is the same on every machine.
	SpecDigest digest.Digest `json:"spec,omitempty"`
	Servers    []Server      `json:"servers"`
	// Tasks holds each distinct task once, so that a pool's size does not multiply it.
	Tasks    []Task           `json:"tasks"`
	Barriers []Barrier        `json:"barriers,omitempty"`
	Hetzner  HetznerResources `json:"cloud,omitzero"`
	// Rollout limits the changes that are no task's, such as a resize.
	Rollout  dag.Limit `json:"rollout,omitzero"`
	Services Services  `json:"services,omitempty"`
	// ImageToBuild is set in a plan that builds one. Its only server is the builder.
	ImageToBuild string `json:"image,omitempty"`
	// KeySets holds each distinct list of authorized keys once, under its digest.
	KeySets map[digest.Digest][]string `json:"key_sets,omitempty"`
	// Kubernetes is nil if the spec has no such section.
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Sync       Sync        `json:"sync,omitzero"`
	Fleet      Fleet       `json:"fleet,omitzero"`
	EventSinks []EventSink `json:"sinks,omitempty"`
	// Enrollment is nil if the spec takes in no machines.
	Enrollment *Enrollment `json:"enrollment,omitempty"`
}

// Server is a host and its tasks.
type Server struct {
	Host
	// Tasks are indexes into Plan.Tasks, in listed order.
	Tasks []int `json:"tasks"`
}

// Host is what a server is, and how to reach it.
type Host struct {
	Name          string            `json:"name"`
	RenamedFrom   string            `json:"renamed_from,omitempty"`
	Role          string            `json:"role"`
	Pool          string            `json:"pool,omitempty"`
	FailureDomain string            `json:"failure_domain,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Protect       bool              `json:"protect,omitempty"`
	ParallelTasks int               `json:"parallel_tasks"`
	// An existing host has an Address; a server that Slipway makes has Hetzner.
	Address        string         `json:"address,omitempty"`
	PrivateAddress string         `json:"private_address,omitempty"`
	Hetzner        *HetznerServer `json:"hetzner,omitempty"`
	// Node is set for a node of a Kubernetes cluster that Slipway builds.
	Node *KubeadmNode `json:"node,omitempty"`
	SSH  SSH          `json:"ssh"`

	FleetNode FleetNode `json:"model,omitzero"`
	// Enrolled is true if Address is the machine's own word. Template is set if the spec has no entry for it.
	Enrolled bool   `json:"enrolled,omitempty"`
	Template string `json:"template,omitempty"`
}

// Barrier is a dependency on a task on other servers or, with no Task, on their having addresses.
type Barrier struct {
	Task string `json:"task"`
	// Label ends the sentence "waiting for ...".
	Label string `json:"label"`
	// Servers are rising indexes into Plan.Servers. Need of them must complete the task.
	Servers  []int `json:"servers"`
	Required int   `json:"need"`
	// RequiresAll is true if Need is to stay the number of Servers, as machines enroll.
	RequiresAll bool `json:"all,omitempty"`
}

// Steps returns one server's part of the graph.
func (p *Cluster) Steps(server int) []dag.Step {
	tasks := p.Servers[server].Tasks
	steps := make([]dag.Step, len(tasks))
	position := make(map[string]int, len(tasks))
	for i, task := range tasks {
		position[p.Tasks[task].Name] = i
	}
	for i, index := range tasks {
		task := &p.Tasks[index]
		steps[i] = dag.Step{Task: task.Name, RenamedFrom: task.RenamedFrom, Index: index, Work: task.Work, Policy: task.Policy}
		for _, name := range task.After {
			if after, runs := position[name]; runs {
				steps[i].After = append(steps[i].After, after)
			}
		}
		for _, index := range task.Awaits {
			barrier := p.Barriers[index]
			switch {
			case barrier.Required == 0:
			case barrier.Task == "" || !barrier.isOnly(barrier.Task, server):
				steps[i].Awaits = append(steps[i].Awaits, index)
			// A wait for this very server is a local one. But "everyone waits for init on cp-1" must not make cp-1 wait for itself.
			case barrier.Task != task.Name:
				steps[i].After = append(steps[i].After, position[barrier.Task])
			}
		}
	}
	for index, barrier := range p.Barriers {
		_, member := slices.BinarySearch(barrier.Servers, server)
		if member && barrier.Task != "" {
			step := &steps[position[barrier.Task]]
			step.ReportsTo = append(step.ReportsTo, index)
		}
	}
	return steps
}

// ArchiveDigests returns the digests of the task folders, sorted.
func (p *Cluster) ArchiveDigests() []digest.Digest {
	var files []digest.Digest
	for _, task := range p.Tasks {
		for _, part := range task.Parts {
			files = append(files, part.Archive)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// ServerNames returns the servers' names in order.
func (p *Cluster) ServerNames() []string {
	names := make([]string, len(p.Servers))
	for i, server := range p.Servers {
		names[i] = server.Name
	}
	return names
}

// UsesHetzner reports whether anything is Slipway's to make.
func (p *Cluster) UsesHetzner() bool {
	return len(p.Hetzner.FloatingIPs) > 0 || slices.ContainsFunc(p.Servers, func(s Server) bool { return s.Hetzner != nil })
}

// HetznerName is what a cluster's resource is called at the provider.
func HetznerName(cluster, name string) string { return cluster + "-" + name }

// TaskNames returns the names of the tasks, sorted.
func (p *Cluster) TaskNames() []string {
	var names []string
	for _, task := range p.Tasks {
		names = append(names, task.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AddressBarriers returns the barriers that wait for a server's address.
func (p *Cluster) AddressBarriers(server int) (barriers []int) {
	for index, barrier := range p.Barriers {
		if barrier.Task == "" && slices.Contains(barrier.Servers, server) {
			barriers = append(barriers, index)
		}
	}
	return barriers
}
