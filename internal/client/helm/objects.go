package helm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// chartObject is a rendered object of a chart, together with the API resource that it belongs to.
type chartObject struct {
	manifests.Item
	rendered *unstructured.Unstructured
	resource kubeclient.Resource
	// info is the same object as an entry of Helm's lists.
	info *resource.Info
}

func (c *Client) chartObjects(list kube.ResourceList) []chartObject {
	var objects []chartObject
	for _, info := range list {
		rendered, _ := info.Object.(*unstructured.Unstructured) // Helm builds no other type.
		client := c.dynamic.Resource(info.Mapping.Resource).Namespace(info.Namespace)
		objects = append(objects, chartObject{
			Item:     itemOf(rendered),
			rendered: rendered,
			resource: kubeclient.Resource{ResourceInterface: client},
			info:     info,
		})
	}
	return objects
}

// findLive returns the object as the cluster has it, or nil if it does not exist or has only a generateName.
func (o chartObject) findLive(ctx context.Context) (*unstructured.Unstructured, error) {
	if o.Name == "" {
		return nil, nil
	}
	return o.resource.Find(ctx, o.Name)
}

func itemOf(object *unstructured.Unstructured) manifests.Item {
	kind := object.GroupVersionKind().GroupKind().String()
	item := manifests.Item{Ref: manifests.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}}
	if kind == manifests.KindCRD {
		group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
		definedKind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
		item.DefinedKind = definedKind + "." + group
	}
	return item
}

// parseRefs names the objects in YAML streams. It does not ask the API, so it works for kinds that are not served yet.
// An object that names no namespace gets the default one, even if its kind is cluster-scoped.
func parseRefs(defaultNamespace string, streams ...string) ([]manifests.Ref, error) {
	objects, err := parseObjects(strings.Join(streams, "\n---\n"))
	if err != nil {
		return nil, err
	}

	var refs []manifests.Ref
	for _, object := range objects {
		ref := itemOf(&object).Ref
		ref.Namespace = cmp.Or(ref.Namespace, defaultNamespace)
		refs = append(refs, ref)
	}
	return refs, nil
}

func parseObjects(stream string) ([]unstructured.Unstructured, error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(stream))
	var objects []unstructured.Unstructured
	for {
		var document unstructured.Unstructured
		err := decoder.Decode(&document.Object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}

		inDocument, err := objectsOf(document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inDocument...)
	}
}

// objectsOf returns the items of a list, nothing for an empty document, and otherwise the document itself.
func objectsOf(document unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	if document.GetKind() == "" {
		return nil, nil
	}
	if !document.IsList() {
		return []unstructured.Unstructured{document}, nil
	}
	list, err := document.ToList()
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// containsMatch reports whether any of the wanted objects is the live one.
func containsMatch(wanted []manifests.Ref, live manifests.Ref) bool {
	return slices.ContainsFunc(wanted, func(ref manifests.Ref) bool { return ref.Matches(live) })
}
