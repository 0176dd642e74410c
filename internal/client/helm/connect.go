// Package helm installs, upgrades and uninstalls a cluster's own releases, with Helm's library.
package helm

import (
	"context"

	"helm.sh/helm/v3/pkg/action"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// connect keeps releases in Secrets, where the helm command looks for them.
func connect(config *rest.Config, namespace string) (*action.Configuration, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &action.Configuration{}
	return c, c.Init(clients{config: config, namespace: namespace, discovery: memory.NewMemCacheClient(client)}, namespace, "secret", func(string, ...any) {})
}

// lacksNamespace spares a user who may not make namespaces the attempt, which fails even where there is one.
func lacksNamespace(ctx context.Context, c *action.Configuration, name string) (bool, error) {
	client, err := c.KubernetesClientSet()
	if err != nil {
		return false, err
	}
	_, err = client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return apierrors.IsNotFound(err), nil
	}
	return false, err
}

// clients gives Helm one API, and nothing from the worker's files or environment.
type clients struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
}

func (c clients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c clients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), nil
}

func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*api.NewConfig(), &clientcmd.ConfigOverrides{Context: api.Context{Namespace: c.namespace}})
}
