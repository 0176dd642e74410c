package tasks

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/servers"
	"github.com/slipway/slipway/internal/spec/source"
)

// CheckImages refuses the tasks of the builders whose effect a snapshot cannot hold.
func CheckImages(in *source.Input, cluster *desired.Cluster, builders []*servers.Member) {
	for _, builder := range builders {
		for _, item := range combineLists(builder.Layers()...) {
			checkImageTask(in, cluster, builder.Image, item)
		}
	}
}

func checkImageTask(in *source.Input, cluster *desired.Cluster, image string, item listItem) {
	name := string(item.name)
	if name == KubeadmTask && in.File.Kubernetes.V.Version.IsSet() {
		in.Problems.Add(item.at,
			"%s makes one server a node, so it cannot be part of image %s; take it out with skip_tasks", name, image)
	}

	readsItsOutput := func(param desired.Param) bool { return param.Output != nil && param.Output.Task == name }
	for _, task := range cluster.Tasks {
		if task.Local && task.Name == name {
			in.Problems.Add(item.at, "%s runs on the worker, so it cannot be part of image %s; take it out with skip_tasks",
				name, image)
		}
		// During the build itself, the tasks of an image can read each other's outputs.
		if cluster.ImageToBuild == "" && slices.ContainsFunc(task.Params, readsItsOutput) {
			in.Problems.Add(item.at, "%s reads an output of %s, and image %s would hold none; take the task out of the image",
				task.Name, name, image)
		}
	}
}
