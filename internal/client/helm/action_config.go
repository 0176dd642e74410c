package helm

import (
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// storageDriver keeps releases in Secrets, which is where the helm command looks for them.
const storageDriver = "secret"

// newActionConfig returns what Helm's actions need to work on the releases of one namespace.
func newActionConfig(config *rest.Config, namespace string) (*action.Configuration, error) {
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	getter := restClientGetter{
		config:    config,
		namespace: namespace,
		discovery: memory.NewMemCacheClient(discoveryClient),
	}

	actionConfig := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := actionConfig.Init(getter, namespace, storageDriver); err != nil {
		return nil, err
	}
	return actionConfig, nil
}

// restClientGetter implements genericclioptions.RESTClientGetter for one API. Unlike kubectl's implementation it reads
// nothing from the worker's files or environment.
type restClientGetter struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
}

func (g restClientGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g restClientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g restClientGetter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(g.discovery), nil
}

func (g restClientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: api.Context{Namespace: g.namespace}}
	return clientcmd.NewDefaultClientConfig(*api.NewConfig(), overrides)
}
