package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ErrNotServed means that the API has answered, and has no such kind.
var ErrNotServed = errors.New("the API does not serve that kind")

// Resources finds the API resource for a kind, and so gives access to objects of any kind.
//
// Unlike client-go's RESTMapper it discovers only the kind's own group, so that a broken API of another group does no
// harm. It caches the kinds that it has found, and asks again for those that it has not.
type Resources struct {
	discovery rest.Interface
	dynamic   *dynamic.DynamicClient
	served    map[schema.GroupVersion][]metav1.APIResource
}

// Resources returns an empty cache of resources. It sends no request.
func (c *Client) Resources(ctx context.Context) (*Resources, error) {
	client, err := dynamic.NewForConfigAndClient(c.RESTConfig(ctx), c.http)
	if err != nil {
		return nil, err
	}
	return &Resources{
		discovery: c.api.RESTClient(),
		dynamic:   client,
		served:    map[schema.GroupVersion][]metav1.APIResource{},
	}, nil
}

// ForKind returns the resource of a kind. If the kind has no version, any version will do.
// The namespace is ignored if the kind is cluster-scoped.
func (r *Resources) ForKind(ctx context.Context, kind schema.GroupVersionKind, namespace string) (Resource, error) {
	versions, err := r.versionsToTry(ctx, kind)
	if err != nil {
		return Resource{}, err
	}

	for _, version := range versions {
		resource, isServed, err := r.discover(ctx, version, kind.Kind)
		if err != nil {
			return Resource{}, err
		}
		if !isServed {
			continue
		}
		if !resource.Namespaced {
			namespace = ""
		}
		return Resource{r.dynamic.Resource(version.WithResource(resource.Name)).Namespace(namespace)}, nil
	}
	return Resource{}, fmt.Errorf("%w in %s; check apiVersion and kind, or add its CustomResourceDefinition",
		ErrNotServed, kind.GroupVersion())
}

func (r *Resources) versionsToTry(ctx context.Context, kind schema.GroupVersionKind) ([]schema.GroupVersion, error) {
	if kind.Version != "" {
		return []schema.GroupVersion{kind.GroupVersion()}, nil
	}
	if kind.Group == "" {
		return []schema.GroupVersion{{Version: "v1"}}, nil
	}

	var group metav1.APIGroup
	if err := r.discovery.Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group); err != nil {
		return nil, ignoreNotFound(err)
	}
	var versions []schema.GroupVersion
	for _, version := range group.Versions {
		versions = append(versions, schema.GroupVersion{Group: kind.Group, Version: version.Version})
	}
	return versions, nil
}

func (r *Resources) discover(
	ctx context.Context, version schema.GroupVersion, kind string,
) (resource metav1.APIResource, isServed bool, err error) {
	resource, isServed = findResource(r.served[version], kind)
	if isServed {
		return resource, true, nil
	}

	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	err = r.discovery.Get().AbsPath(root, version.String()).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return resource, false, err
	}
	r.served[version] = list.APIResources

	resource, isServed = findResource(list.APIResources, kind)
	return resource, isServed, nil
}

func findResource(resources []metav1.APIResource, kind string) (metav1.APIResource, bool) {
	for _, resource := range resources {
		isSubresource := strings.Contains(resource.Name, "/")
		if resource.Kind == kind && !isSubresource {
			return resource, true
		}
	}
	return metav1.APIResource{}, false
}

// Resource gives access to the objects of one kind and, if the kind is namespaced, of one namespace.
type Resource struct {
	dynamic.ResourceInterface
}

// Find is Get, except that it returns nil and no error for an object that does not exist.
func (r Resource) Find(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	object, err := r.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return object, nil
}
