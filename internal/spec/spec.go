// Package spec turns the files that users write into the desired state of a cluster, or into a list of everything that
// is wrong with them.
//
// Start with Load, which lists the steps. Package schema defines what can be written, and package source reads it.
// Packages servers, tasks, kubernetes, deployment, services and fleet each check and convert their own sections.
package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/kubernetes"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
	"github.com/slipway/slipway/internal/spec/tasks"
)

// Spec is a spec that has passed all checks.
type Spec struct {
	Identity
	// Desired lacks what depends on the operator's SSH keys and configuration. Package bundle fills that in.
	Desired desired.Cluster
	// SSHAccess has the SSH files of each server in Desired.Servers, at the same index.
	SSHAccess []source.SSHAccess
	// TemplateSSHAccess does the same for Desired.Enrollment.Templates.
	TemplateSSHAccess []source.SSHAccess
	// Secrets says where each secret is read from, under the name by which Desired refers to it.
	Secrets map[string]source.Secret
	// SaveDirs has the folder in which fetched files are saved, by the names of the server and the task.
	SaveDirs map[[2]string]string
	// Archives holds the packed task folders that Desired refers to.
	Archives tasks.Archives
	// Kubernetes holds what the kubernetes section refers to.
	Kubernetes kubernetes.Sources
	// Images names the images that the spec can build.
	Images []string
	// Warnings are what a plan refuses unless the cluster has it already, such as a broken version.
	Warnings []document.Problem
	// Merged is the spec with its overlays applied, and with all paths relative to its first file.
	Merged *document.Node
}

// Enroll adds the machines that have phoned home to the desired state.
func (s *Spec) Enroll(machines []desired.Machine) error {
	enrolled, orphans := s.Desired.WithMachines(machines)
	if len(orphans) > 0 {
		orphan := orphans[0]
		origin := strings.Replace(orphan.Template, ":", " ", 1)
		return fmt.Errorf(
			"%s enrolled by %s, which has left the spec; "+
				"put that back, list the server with machine_id: %s, or run slipway node remove %[1]s",
			orphan.Name, origin, orphan.ID)
	}

	for _, server := range enrolled.Servers[len(s.Desired.Servers):] {
		isItsTemplate := func(template desired.ServerTemplate) bool { return template.Name == server.Template }
		templateIndex := slices.IndexFunc(enrolled.Enrollment.Templates, isItsTemplate)
		s.SSHAccess = append(s.SSHAccess, s.TemplateSSHAccess[templateIndex])

		for _, taskIndex := range server.Tasks {
			task := enrolled.Tasks[taskIndex].Name
			if dir, fetches := s.SaveDirs[[2]string{server.Template, task}]; fetches {
				s.SaveDirs[[2]string{server.Name, task}] = strings.ReplaceAll(dir, server.Template, server.Name)
			}
		}
	}
	s.Desired = *enrolled
	return nil
}

// WarningPlaces returns the position of each warning by its message, or nil if there are none.
func (s *Spec) WarningPlaces() map[string]string {
	if len(s.Warnings) == 0 {
		return nil
	}
	places := map[string]string{}
	for _, warning := range slices.Backward(s.Warnings) {
		places[warning.Message] = warning.Position.String()
	}
	return places
}

// SetKubeconfigFile replaces the spec's kubeconfig with a file. A spec without a kubernetes section gets the defaults.
func (s *Spec) SetKubeconfigFile(path string) {
	if s.Desired.Kubernetes == nil {
		s.Desired.Kubernetes = kubernetes.Defaults()
	}
	s.Desired.Kubernetes.Kubeconfig = &desired.Kubeconfig{}
	s.Kubernetes.Kubeconfig = source.Secret{Kind: source.FromFile, Name: path, At: document.Position{File: path}}
}

// KeepOnlyServer removes all servers except the one at index, which comes first, and the server that is its bastion.
// Only the SSH keys of those two are then needed. The result is good for logging in, and not for running tasks.
func (s *Spec) KeepOnlyServer(index int) {
	kept := []desired.Server{s.Desired.Servers[index]}
	access := []source.SSHAccess{s.SSHAccess[index]}

	bastion := kept[0].SSH.Bastion
	if bastion != nil && bastion.Server != "" {
		bastionIndex := slices.Index(s.Desired.ServerNames(), bastion.Server)
		kept = append(kept, s.Desired.Servers[bastionIndex])
		access = append(access, s.SSHAccess[bastionIndex])
	}

	s.Desired.Servers = kept
	s.SSHAccess = access
}

// WithholdSecretFiles removes the files at these paths from the task archives, so that they are not stored unsealed.
func (s *Spec) WithholdSecretFiles(paths []string) error {
	return s.Archives.Withhold(paths, s.Desired.Tasks, s.Secrets)
}

// JSONSchema describes the keys and shapes of a spec, for editors. It is derived from the types that decode a spec.
func JSONSchema() document.Schema {
	root := document.SchemaOf[schema.File]()
	root.Dialect = "https://json-schema.org/draft/2020-12/schema"
	root.Title = "Slipway cluster spec"
	return root
}
