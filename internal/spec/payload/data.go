package payload

import (
	"bytes"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// TemplateData is what a template sees. Users' templates name these fields, and may print them in this order.
type TemplateData struct {
	Cluster     string
	Environment string
	Task        string
	Profile     string
	Op          string
	// Params has values of any type, as Server.Labels has, because sprig's functions take no other kind of map.
	Params map[string]any
	Server Server
	// Servers is only filled in for a task whose templates name it. See [UsesServers].
	Servers []Server
}

// Server is what a template sees of a server.
type Server struct {
	Name          string
	Role          string
	Pool          string
	FailureDomain string
	PublicIP      string
	PrivateIP     string
	Labels        map[string]any
}

// NewServer combines a host with its addresses.
func NewServer(host desired.Host, publicIP, privateIP string) Server {
	labels := map[string]any{}
	for key, value := range host.Labels {
		labels[key] = value
	}
	return Server{
		Name:          host.Name,
		Role:          host.Role,
		Pool:          host.Pool,
		FailureDomain: host.FailureDomain,
		PublicIP:      publicIP,
		PrivateIP:     privateIP,
		Labels:        labels,
	}
}

// NewTemplateData returns the data for a task. params must have all of their values.
// The caller sets Server and Servers.
func NewTemplateData(want *desired.Cluster, task *desired.Task, params []desired.Param) TemplateData {
	return TemplateData{
		Cluster:     want.Name,
		Environment: want.Environment,
		Task:        task.Name,
		Profile:     task.Profile,
		Op:          string(task.Operation),
		Params:      templateValues(params),
	}
}

// WithPlaceholders fills in parameters without running any task. A secret gets the value that the function returns for
// its name, and an output gets "OUTPUT:" and its own name.
func WithPlaceholders(params []desired.Param, secret func(name string) string) []desired.Param {
	filled := slices.Clone(params)
	for i, param := range params {
		if param.Secret != "" {
			filled[i].Value = secret(param.Secret)
		} else if param.Output != nil {
			filled[i].Value = "OUTPUT:" + param.Output.String()
		}
	}
	return filled
}

// UsesServers reports whether a file is a template that may read .Servers.
func UsesServers(file taskdir.File) bool {
	return file.IsTemplate() && bytes.Contains(file.Source(), []byte(".Servers"))
}

// UsesNodeConfig reports whether a file names the variable that points at the node's configuration.
func UsesNodeConfig(file taskdir.File) bool {
	return bytes.Contains(file.Source(), []byte("SLIPWAY_NODE_CONFIG"))
}
