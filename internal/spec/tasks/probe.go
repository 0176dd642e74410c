package tasks

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

const (
	defaultProbeTimeout = 30 * time.Second
	maxProbeTimeout     = 5 * time.Minute
)

// convertProbe returns how a sync checks a task. The workload that the spec names is preferred to a probe.sh, and that
// to the default workload for a task of this name.
func convertProbe(
	task string, section schema.TaskProbe, folders []*tasksource.Folder, problems *document.Problems,
) desired.TaskProbe {
	if !section.Enabled.Or(true) {
		return desired.TaskProbe{}
	}
	timeout := schema.DurationOr(section.Timeout, defaultProbeTimeout)
	if time.Duration(timeout) > maxProbeTimeout {
		problems.Add(section.Timeout.At(), "a slow probe delays the whole sync; give it at most %s",
			text.Duration(maxProbeTimeout))
	}

	probe := desired.TaskProbe{Workload: desired.Object(section.Kubernetes.V)}
	for _, folder := range folders {
		if slices.ContainsFunc(folder.Files, taskdir.File.IsProbe) {
			probe.ScriptTimeout = timeout
		}
	}
	if probe == (desired.TaskProbe{}) {
		probe.Workload = defaultWorkload(task)
	}
	return probe
}

// defaultWorkload returns the workload that a well-known add-on installs. It is zero for any other task.
func defaultWorkload(task string) desired.Object {
	switch taskdir.NormalizeName(task) {
	case "cilium":
		return desired.Object{Namespace: "kube-system", Kind: desired.DaemonSet, Name: "cilium"}
	case "coredns":
		return desired.Object{Namespace: "kube-system", Kind: desired.Deployment, Name: "coredns"}
	case "hetzner_csi":
		return desired.Object{Namespace: "kube-system", Kind: desired.Deployment, Name: "hcloud-csi-controller"}
	case "democratic_csi":
		return desired.Object{Namespace: "democratic-csi", Kind: desired.Deployment, Name: "democratic-csi-controller"}
	}
	return desired.Object{}
}
