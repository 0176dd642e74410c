package helm

import (
	"bytes"
	"encoding/json"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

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
