// Package kubeconfig reads, checks and rewrites kubeconfig files.
//
// On the operator's machine, Pack reduces a kubeconfig to one context and inlines the files that it names. On a worker,
// Unpack checks that the result really is self-contained, and returns a client configuration. Export and Merge serve
// the command slipway kubeconfig. No error of this package quotes a kubeconfig, since that holds secrets.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/base/text"
)

// errMalformed replaces the errors of the parser, which may quote the content.
var errMalformed = errors.New("this is not a kubeconfig; it must be YAML or JSON with clusters, users and contexts")

func parse(content []byte) (*api.Config, error) {
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, errMalformed
	}
	return config, nil
}

// minified is a kubeconfig with a single context. Changes to its cluster and its user are changes to the config.
type minified struct {
	config  *api.Config
	cluster *api.Cluster
	user    *api.AuthInfo
}

// minify removes all but the named context from a config. The default is the current context, or else the only one.
func minify(config *api.Config, contextName string) (minified, error) {
	contextName, err := chooseContext(config, contextName)
	if err != nil {
		return minified{}, err
	}
	context := config.Contexts[contextName]
	config.CurrentContext = contextName

	err = api.MinifyConfig(config)
	cluster := config.Clusters[context.Cluster]
	if err != nil || cluster == nil || cluster.Server == "" {
		return minified{}, fmt.Errorf("the kubeconfig lacks the server or the user of context %q; "+
			"add them, or choose another in kubernetes.context", contextName)
	}

	user := config.AuthInfos[context.AuthInfo]
	if user == nil {
		user = api.NewAuthInfo()
	}
	return minified{config: config, cluster: cluster, user: user}, nil
}

func chooseContext(config *api.Config, requested string) (string, error) {
	names := slices.Sorted(maps.Keys(config.Contexts))
	name := cmp.Or(requested, config.CurrentContext)
	switch {
	case len(names) == 0:
		return "", errMalformed
	case name == "" && len(names) == 1:
		return names[0], nil
	case name == "":
		return "", fmt.Errorf("the kubeconfig has no current context; set kubernetes.context to one of %s",
			strings.Join(names, ", "))
	case !slices.Contains(names, name):
		return "", fmt.Errorf("the kubeconfig has no context %q%s", name, text.Suggest(name, names))
	default:
		return name, nil
	}
}

// restConfig returns the client configuration, and fails if no client could use it. It runs no credential plugin.
func (m minified) restConfig() (*rest.Config, error) {
	if m.user.AuthProvider != nil {
		return nil, fmt.Errorf("the kubeconfig logs in by the auth-provider %q, which Slipway lacks; "+
			"use a token, a client certificate or an exec plugin", m.user.AuthProvider.Name)
	}
	if m.user.Exec != nil {
		m.user.Exec.InteractiveMode = api.NeverExecInteractiveMode
	}

	noOverrides := &clientcmd.ConfigOverrides{}
	loader := clientcmd.NewNonInteractiveClientConfig(*m.config, m.config.CurrentContext, noOverrides, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's cluster or user is not valid; kubectl says why")
	}

	withoutPlugin := *config
	withoutPlugin.ExecProvider = nil
	if _, err := rest.TLSConfigFor(&withoutPlugin); err != nil {
		return nil, fmt.Errorf("the kubeconfig's certificates cannot be used: %w", err)
	}
	return config, nil
}
