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

// Flux returns the Kustomizations and the HelmReleases.
func (c *Client) Flux(ctx context.Context, scope Scope) (kinds []kubestate.FluxKind, err error) {
	for _, custom := range []struct {
		kind  desired.Kind
		group string
	}{{desired.Kustomization, "kustomize.toolkit.fluxcd.io"}, {desired.HelmRelease, "helm.toolkit.fluxcd.io"}} {
		resource := string(custom.kind) + "s"
		objects, defined, err := listCustom[kubestate.FluxObject](ctx, c, scope, custom.group, resource)
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, kubestate.FluxKind{Kind: custom.kind, CRD: resource + "." + custom.group, Defined: defined, Objects: objects})
	}
	return kinds, nil
}

// listCustom reads a custom resource in the best version that the cluster serves.
func listCustom[T any](ctx context.Context, c *Client, scope Scope, group, resource string) (objects []T, defined bool, err error) {
	raw := c.api.Discovery().RESTClient()
	served, err := getJSON[metav1.APIGroup](ctx, raw.Get().AbsPath("/apis", group))
	for _, version := range served.Versions {
		in := func(namespace string) customLister[T] {
			return func() *rest.Request {
				return raw.Get().AbsPath("/apis", version.GroupVersion).NamespaceIfScoped(namespace, namespace != "").Resource(resource)
			}
		}
		objects, err = list(ctx, scope, in, func(l *customList[T]) []T { return l.Items })
		if !apierrors.IsNotFound(err) {
			return objects, true, err
		}
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return nil, false, err
}

type customList[T any] struct {
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

type customLister[T any] func() *rest.Request

func (l customLister[T]) List(ctx context.Context, options metav1.ListOptions) (*customList[T], error) {
	page, err := getJSON[customList[T]](ctx, l().Param("limit", strconv.FormatInt(options.Limit, 10)).Param("continue", options.Continue))
	return &page, err
}

func getJSON[T any](ctx context.Context, request *rest.Request) (value T, err error) {
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	// Unlike the error beside the body, this one has the API's own words.
	if err := result.Error(); err != nil {
		return value, err
	}
	body, _ := result.Raw()
	return value, json.Unmarshal(body, &value)
}
