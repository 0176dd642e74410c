package kubeconfig

import (
	"cmp"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/base/document"
)

// Export returns a kubeconfig whose cluster, user and context all have this name, so that it clashes with no other's.
func Export(content []byte, options Options, name string) ([]byte, error) {
	if _, err := Unpack(content, options); err != nil {
		return nil, err
	}
	config, _ := clientcmd.Load(content) // Unpack has read it.
	cluster, user, err := narrow(config, options.Context)
	if err != nil {
		return nil, err
	}
	cluster.Server = cmp.Or(options.Server, cluster.Server)
	named := api.NewConfig()
	named.Clusters[name], named.AuthInfos[name], named.CurrentContext = cluster, user, name
	named.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name, Namespace: config.Contexts[config.CurrentContext].Namespace}
	return clientcmd.Write(*named)
}

// Merge adds a named kubeconfig to another, whose current context stays. Unless replace is set,
// it refuses to take the name from entries that are not for the same server.
func Merge(existing, named []byte, replace bool) ([]byte, error) {
	if err := document.CheckAliases(existing); err != nil {
		return nil, err
	}
	into, err := clientcmd.Load(document.ToUTF8(existing))
	if err != nil {
		return nil, errMalformed
	}
	from, err := clientcmd.Load(named)
	if err != nil {
		return nil, errMalformed
	}
	name := from.CurrentContext
	old, taken := into.Clusters[name], into.AuthInfos[name] != nil || into.Contexts[name] != nil
	if !replace && (old == nil && taken || old != nil && old.Server != from.Clusters[name].Server) {
		return nil, fmt.Errorf("it has entries called %q for another cluster; add --force to replace them", name)
	}
	context := into.Contexts[name]
	if context != nil {
		from.Contexts[name].Namespace = context.Namespace
	}
	into.Clusters[name], into.AuthInfos[name], into.Contexts[name] = from.Clusters[name], from.AuthInfos[name], from.Contexts[name]
	into.CurrentContext = cmp.Or(into.CurrentContext, name)
	return clientcmd.Write(*into)
}
