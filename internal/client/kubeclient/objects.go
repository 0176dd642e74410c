package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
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

// Config is for libraries that make clients of their own. Their requests go this client's way, and all end with the context.
func (c *Client) Config(ctx context.Context) *rest.Config {
	address := c.api.RESTClient().Get().URL()
	address.RawQuery = ""
	return &rest.Config{Host: address.String(), Transport: Bound(ctx, c.http.Transport), QPS: -1, WarningHandler: rest.NoWarnings{}, UserAgent: "slipway"}
}

// Bound returns a transport whose requests end with the context, for callers that pass none on.
func Bound(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return bound{life: ctx, next: next}
}

type bound struct {
	life context.Context
	next http.RoundTripper
}

func (b bound) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := b.life.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	stop := context.AfterFunc(b.life, cancel)
	release := func() { stop(); cancel() }
	response, err := b.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	response.Body = releasing{response.Body, release}
	return response, nil
}

type releasing struct {
	io.ReadCloser
	release func()
}

func (r releasing) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

// Objects reaches objects of any kind. It remembers the kinds that it has found.
type Objects struct {
	client  *Client
	dynamic *dynamic.DynamicClient
	served  map[schema.GroupVersion][]metav1.APIResource
}

// Objects connects to nothing yet.
func (c *Client) Objects(ctx context.Context) (*Objects, error) {
	client, err := dynamic.NewForConfigAndClient(c.Config(ctx), c.http)
	return &Objects{client: c, dynamic: client, served: map[schema.GroupVersion][]metav1.APIResource{}}, err
}

// Collection is the objects of one kind, in one namespace if they have any.
type Collection struct {
	dynamic.ResourceInterface
	Namespaced bool
}

// Of finds a kind or, if no version is given, any version of it. Only its own group is asked, so another's broken API is no hindrance.
func (o *Objects) Of(ctx context.Context, kind schema.GroupVersionKind, namespace string) (Collection, error) {
	versions, err := o.versions(ctx, kind)
	if err != nil {
		return Collection{}, err
	}
	isIt := func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") }
	for _, version := range versions {
		if !slices.ContainsFunc(o.served[version], isIt) {
			var list metav1.APIResourceList
			root := "/apis"
			if version.Group == "" {
				root = "/api"
			}
			err := o.client.api.RESTClient().Get().AbsPath(root, version.String()).Do(ctx).Into(&list)
			if err != nil && !apierrors.IsNotFound(err) {
				return Collection{}, err
			}
			o.served[version] = list.APIResources
		}
		i := slices.IndexFunc(o.served[version], isIt)
		if i >= 0 {
			resource := o.served[version][i]
			if !resource.Namespaced {
				namespace = ""
			}
			return Collection{o.dynamic.Resource(version.WithResource(resource.Name)).Namespace(namespace), resource.Namespaced}, nil
		}
	}
	return Collection{}, fmt.Errorf("%w in %s; check apiVersion and kind, or add its CustomResourceDefinition", ErrNotServed, kind.GroupVersion())
}

func (o *Objects) versions(ctx context.Context, kind schema.GroupVersionKind) (versions []schema.GroupVersion, err error) {
	switch {
	case kind.Version != "":
		return []schema.GroupVersion{kind.GroupVersion()}, nil
	case kind.Group == "":
		return []schema.GroupVersion{{Version: "v1"}}, nil
	}
	var group metav1.APIGroup
	if err := o.client.api.RESTClient().Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, version := range group.Versions {
		versions = append(versions, schema.GroupVersion{Group: kind.Group, Version: version.Version})
	}
	return versions, nil
}

// Find returns nil for an object that is not there.
func (c Collection) Find(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	object, err := c.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Unanswered reports whether the API, or a webhook behind it, gave no verdict on a request.
func Unanswered(err error) bool {
	_, onTheWay := errors.AsType[wireError](err)
	// Helm passes many errors on only as text.
	said := func(words string) bool { return strings.Contains(err.Error(), words) }
	return onTheWay || said(`": `+wireError{}.Error()) || IsWebhookDown(err) || said("etcdserver: leader changed") || said("etcdserver: request timed out") ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err)
}

// IsWebhookDown reports whether the API could not ask an admission webhook.
func IsWebhookDown(err error) bool { return strings.Contains(err.Error(), "failed calling webhook") }
