package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// planImageBuild plans a temporary server that runs the image's tasks and is then snapshotted. That builder is the only
// server of the desired state.
func planImageBuild(in Input, project hetznerProject, servers roster, out *draft) {
	builder := servers[0]
	if slices.Contains(cluster.Names(in.State.Roster), builder.Name) {
		out.refuse("the cluster has a server called %s, which is the name of this image's builder; rename the image",
			builder.Name)
	}

	// Every build starts on a new server. A builder that a terminated build has left behind is deleted first.
	builder.live = nil
	builder.record = ServerRecord{}
	leftover, err := findOwned(project, inventory.KindServer, project.Servers, project.fullName(builder.Name))
	if err != nil {
		out.refuseWith(err)
	}
	if leftover != nil {
		builder.work.ReplaceID = leftover.ID
		price := project.serverPrice(leftover)
		out.addChange(deletionOf(inventory.KindServer, leftover.Resource, price, "left by an earlier build"))
	}

	planServerCreation(builder, project, out)
	planSSHKeys(in.LoginKeys, project, servers, out)
	want := builder.want.Hetzner
	out.addChange(Change{
		Action:  Create,
		Kind:    inventory.KindImage,
		Name:    in.Desired.ImageToBuild,
		Details: []string{fmt.Sprintf("from %s, on a %s that is deleted afterwards", want.Image, want.Type)},
	})
	planTasks(in, servers, out)
}

// planImagePrune keeps the newest builds of each image for each architecture, and deletes the others and the failed
// ones. A build that is still in progress is neither counted nor deleted. An empty name means all images.
func planImagePrune(name string, keep int, project hetznerProject, out *draft) {
	type variant struct{ name, architecture string }
	availableCounts := map[variant]int{}
	deletions := deleter{project: project, out: out}
	foundAny := false

	for _, image := range project.ownImages() {
		key := variant{name: image.Labels[ownership.LabelImage], architecture: image.Architecture}
		isOtherImage := name != "" && key.name != name
		isInProgress := !image.Available && !image.Failed
		if isOtherImage || isInProgress {
			continue
		}

		foundAny = true
		if image.Available {
			availableCounts[key]++
		}
		if image.Failed || availableCounts[key] > keep {
			target := anyResource{Resource: namedImage(image), kind: inventory.KindImage}
			built := "built " + image.Created.UTC().Format("2006-01-02 15:04 MST")
			deletions.deleteUnlessBlocked(target, nil, project.imagePrice(image), built)
		}
	}

	if name != "" && !foundAny {
		out.refuse("the cluster has no image %q; see slipway image list", name)
	}
}

// ownImages returns the cluster's images, newest first.
func (p hetznerProject) ownImages() []inventory.Image {
	var images []inventory.Image
	for _, image := range p.Images {
		if p.ownsOrInherits(image.Resource) {
			images = append(images, image)
		}
	}
	slices.SortFunc(images, newestFirst)
	return images
}

func newestFirst(a, b inventory.Image) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.ID, a.ID))
}

// namedImage gives a snapshot, which has no name at Hetzner, one of the form IMAGE/ID to be shown by.
func namedImage(image inventory.Image) inventory.Resource {
	resource := image.Resource
	if resource.Name == "" {
		resource.Name = fmt.Sprintf("%s/%d", image.Labels[ownership.LabelImage], image.ID)
	}
	return resource
}

// ImageLabels returns the labels that record an image's name, the run that built it, and the tasks in it.
func ImageLabels(name, runNonce string, tasks []BakedTask) map[string]string {
	labels := map[string]string{ownership.LabelImage: name, ownership.LabelBuild: runNonce}
	for _, task := range tasks {
		labels[ownership.LabelTaskPrefix+task.Task] = string(task.Content)
		if task.Inputs != "" {
			labels[ownership.LabelInputsPrefix+task.Task] = string(task.Inputs)
		}
	}
	return labels
}

// bakedTasksOf reads the tasks back from the labels that ImageLabels gave an image.
func bakedTasksOf(image inventory.Image) []BakedTask {
	var tasks []BakedTask
	for _, key := range slices.Sorted(maps.Keys(image.Labels)) {
		name, isTask := strings.CutPrefix(key, ownership.LabelTaskPrefix)
		if isTask {
			tasks = append(tasks, BakedTask{
				Task:    name,
				Content: digest.Digest(image.Labels[key]),
				Inputs:  digest.Digest(image.Labels[ownership.LabelInputsPrefix+name]),
			})
		}
	}
	return tasks
}
