package kubeclient

import (
	"context"
	"encoding/json"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

const helmReleaseGroup = "helm.toolkit.fluxcd.io"

// Flux returns Flux's Kustomizations and HelmReleases. It is not an error if Flux is not installed.
func (c *Client) Flux(ctx context.Context, scope Scope) ([]kubestate.FluxKind, error) {
	kustomizations, err := c.fluxKind(ctx, scope, desired.Kustomization, "kustomize.toolkit.fluxcd.io")
	if err != nil {
		return nil, err
	}
	helmReleases, err := c.HelmReleases(ctx, scope)
	if err != nil {
		return nil, err
	}
	return []kubestate.FluxKind{kustomizations, helmReleases}, nil
}

// HelmReleases returns Flux's HelmReleases. It is not an error if Flux is not installed.
func (c *Client) HelmReleases(ctx context.Context, scope Scope) (kubestate.FluxKind, error) {
	return c.fluxKind(ctx, scope, desired.HelmRelease, helmReleaseGroup)
}

func (c *Client) fluxKind(
	ctx context.Context, scope Scope, kind desired.Kind, group string,
) (kubestate.FluxKind, error) {
	resource := string(kind) + "s"
	objects, isInstalled, err := listCustom[kubestate.FluxObject](ctx, c, scope, group, resource)
	return kubestate.FluxKind{Kind: kind, CRD: resource + "." + group, IsInstalled: isInstalled, Objects: objects}, err
}

// listCustom lists a custom resource in the most preferred version of its group that has it.
func listCustom[T any](
	ctx context.Context, c *Client, scope Scope, group, resource string,
) (objects []T, isInstalled bool, err error) {
	client := c.api.Discovery().RESTClient()
	apiGroup, err := getJSON[metav1.APIGroup](ctx, client.Get().AbsPath("/apis", group))
	if err != nil {
		return nil, false, ignoreNotFound(err)
	}

	items := func(page *customPage[T]) []T { return page.Items }
	for _, version := range apiGroup.Versions {
		clientFor := func(namespace string) customLister[T] {
			return customLister[T]{
				client:       client,
				groupVersion: version.GroupVersion,
				resource:     resource,
				namespace:    namespace,
			}
		}
		objects, err = listInScope(ctx, scope, clientFor, items)
		if !apierrors.IsNotFound(err) {
			return objects, true, err
		}
	}
	return nil, false, nil
}

// customLister lists a resource for which client-go has no typed client.
type customLister[T any] struct {
	client       rest.Interface
	groupVersion string
	resource     string
	// namespace is empty for all namespaces.
	namespace string
}

type customPage[T any] struct {
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l customLister[T]) List(ctx context.Context, options metav1.ListOptions) (*customPage[T], error) {
	request := l.client.Get().
		AbsPath("/apis", l.groupVersion).
		NamespaceIfScoped(l.namespace, l.namespace != "").
		Resource(l.resource).
		Param("limit", strconv.FormatInt(options.Limit, 10)).
		Param("continue", options.Continue)
	page, err := getJSON[customPage[T]](ctx, request)
	return &page, err
}

func getJSON[T any](ctx context.Context, request *rest.Request) (T, error) {
	var value T
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	// Result.Raw returns an error too, but only this one has the API's own message.
	if err := result.Error(); err != nil {
		return value, err
	}
	body, _ := result.Raw()
	err := json.Unmarshal(body, &value)
	return value, err
}
