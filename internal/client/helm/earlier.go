package helm

import (
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// earlierObject is an object of the revisions that are in effect, as the newest of them has it.
type earlierObject struct {
	chartObject
	// renderings has each different way in which those revisions have rendered the object.
	renderings []chartObject
	// wasDeployed is false if only failed revisions have the object.
	wasDeployed bool
}

// readEarlier reads the objects of the revisions that are in effect.
func (r *review) readEarlier() error {
	for _, revision := range r.release.history.inEffect() {
		list, _, err := r.release.buildStored(revision.Manifest)
		if err != nil {
			return fmt.Errorf("the objects of revision %d cannot be read: %w", revision.Version, err)
		}
		for _, object := range r.client.chartObjects(list) {
			r.addEarlier(object, revision.Info.Status == common.StatusDeployed)
		}
	}
	return nil
}

func (r *review) addEarlier(object chartObject, isDeployed bool) {
	index := slices.IndexFunc(r.earlier, func(known earlierObject) bool { return known.Ref == object.Ref })
	if index < 0 {
		index = len(r.earlier)
		r.earlier = append(r.earlier, earlierObject{chartObject: object})
	}

	known := &r.earlier[index]
	known.wasDeployed = known.wasDeployed || isDeployed
	isSame := func(other chartObject) bool { return equality.Semantic.DeepEqual(other.rendered, object.rendered) }
	if !slices.ContainsFunc(known.renderings, isSame) {
		known.renderings = append(known.renderings, object)
	}
}

// findEarlier returns the zero value for an object that is new to the release.
func (r *review) findEarlier(ref manifests.Ref) earlierObject {
	for _, known := range r.earlier {
		if known.Ref == ref {
			return known
		}
	}
	return earlierObject{}
}
