package helm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// earlierObject is an object of the revisions that are in effect, as the newest of them has it.
type earlierObject struct {
	chartObject
	// forms has each different way in which those revisions have rendered the object.
	forms []chartObject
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
	isSame := func(form chartObject) bool { return equality.Semantic.DeepEqual(form.rendered, object.rendered) }
	if !slices.ContainsFunc(known.forms, isSame) {
		known.forms = append(known.forms, object)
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

// buildStored reads a manifest that may be older than the cluster's APIs. An object whose version has been removed gets
// the one that is served now. One whose kind has been removed no longer exists, and is returned as unserved.
func (r *storedRelease) buildStored(manifest string) (list kube.ResourceList, unserved []manifests.Ref, err error) {
	list, err = r.kube.Build(strings.NewReader(manifest), false)
	if err == nil {
		return list, nil, nil
	}

	objects, err := parseObjects(manifest)
	if err != nil {
		return nil, nil, err
	}
	var served bytes.Buffer
	for _, object := range objects {
		kind, isServed, err := r.findServed(object.GroupVersionKind())
		if err != nil {
			return nil, nil, err
		}
		if !isServed {
			unserved = append(unserved, itemOf(&object).Ref)
			continue
		}
		object.SetGroupVersionKind(kind)
		if err := json.NewEncoder(&served).Encode(object.Object); err != nil {
			return nil, nil, err
		}
	}
	list, err = r.kube.Build(&served, false)
	return list, unserved, err
}

// findServed returns the kind in its own version if that is served, and otherwise in the preferred one.
func (r *storedRelease) findServed(kind schema.GroupVersionKind) (schema.GroupVersionKind, bool, error) {
	mapper, err := r.config.RESTClientGetter.ToRESTMapper()
	if err != nil {
		return kind, false, err
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		mapping, err = mapper.RESTMapping(kind.GroupKind())
	}
	if meta.IsNoMatchError(err) {
		return kind, false, r.checkDiscovery(kind.GroupVersion())
	}
	if err != nil {
		return kind, false, err
	}
	return mapping.GroupVersionKind, true, nil
}

// checkDiscovery fails for an API whose server is down, since its kinds are only missing for now.
func (r *storedRelease) checkDiscovery(version schema.GroupVersion) error {
	client, err := r.config.RESTClientGetter.ToDiscoveryClient()
	if err != nil {
		return err
	}
	_, _, err = client.ServerGroupsAndResources()
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if isPartial && failed[version] == nil {
		return nil
	}
	return err
}
