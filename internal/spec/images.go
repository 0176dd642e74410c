package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// builders returns the temporary servers of the spec's images.
func (l *loader) builders() []member {
	var builders []member
	for _, entry := range l.file.Images {
		own := &server{Class: entry.V.Class, traits: entry.V.traits}
		builders = append(builders, member{name: desired.ImageBuilderName(entry.Key), at: entry.At, image: entry.Key, pool: &pool{}, own: own})
	}
	l.addLayers(builders)
	return builders
}

// builder is the only member of a plan that builds an image.
func (l *loader) builder() []member {
	l.spec.Desired.ImageToBuild = l.options.Image
	return slices.DeleteFunc(l.builders(), func(m member) bool { return m.image != l.options.Image })
}

func (l *loader) checkImages(members []member) {
	l.spec.Images = l.file.Images.Keys()
	for _, m := range l.builders() {
		l.checkName("image", m.image, m.at, new(label))
		merged := l.merge(m)
		l.checkOrder(m, merged)
		if slices.Contains(l.spec.Images, string(merged.Image.V)) {
			l.problems.Add(m.at, "image %s would be built from %s, which is one of the spec's own; give it an image of Hetzner's, such as debian-12", m.image, merged.Image.V)
		}
		if slices.ContainsFunc(members, func(other member) bool { return other.name == m.name && other.image == "" }) {
			l.problems.Add(m.at, "this image is built on a server called %s, and the spec has one of that name; rename one", m.name)
		}
		l.checkBaked(m)
	}
}

// checkBaked refuses what a snapshot cannot hold.
func (l *loader) checkBaked(builder member) {
	p := &l.spec.Desired
	for _, baked := range listTasks(builder.layers) {
		if baked.name == nodeTask && l.file.Kubernetes.V.Version.IsSet() {
			l.problems.Add(baked.at, "%s makes one server a node, so it cannot be part of image %s; take it out with skip_tasks", nodeTask, builder.image)
		}
		for _, task := range p.Tasks {
			if task.Local && task.Name == string(baked.name) {
				l.problems.Add(baked.at, "%s runs on the worker, so it cannot be part of image %s; take it out with skip_tasks", task.Name, builder.image)
			}
			if slices.ContainsFunc(task.Params, func(param desired.Param) bool { return param.Output != nil && param.Output.Task == string(baked.name) }) && l.options.Image == "" {
				l.problems.Add(baked.at, "%s reads an output of %s, and image %s would hold none; take the task out of the image", task.Name, baked.name, builder.image)
			}
		}
	}
}

// keepOnlyWhatImagesUse drops the sections that refer to the cluster's servers.
func (f *file) keepOnlyWhatImagesUse() {
	f.Hetzner.Network, f.FloatingIPs = optional[networkSection]{}, nil
}
