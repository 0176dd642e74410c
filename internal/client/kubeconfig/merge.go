package kubeconfig

import (
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// Merge adds the result of Export to an existing kubeconfig. That keeps its current context, and the namespace that the
// operator has chosen for this one. Entries of the same name for another server are replaced only if replace is set.
func Merge(existing, exported []byte, replace bool) ([]byte, error) {
	decoded, err := text.Decode(existing)
	if err != nil {
		return nil, errMalformed
	}
	if err := document.CheckAliases(decoded); err != nil {
		return nil, err
	}
	merged, err := parse(decoded)
	if err != nil {
		return nil, err
	}
	added, err := parse(exported)
	if err != nil {
		return nil, err
	}

	name := added.CurrentContext
	if !replace && isNameTaken(merged, name, added.Clusters[name].Server) {
		return nil, fmt.Errorf("it has entries called %q for another cluster; add --force to replace them", name)
	}

	if previous, exists := merged.Contexts[name]; exists {
		added.Contexts[name].Namespace = previous.Namespace
	}
	merged.Clusters[name] = added.Clusters[name]
	merged.AuthInfos[name] = added.AuthInfos[name]
	merged.Contexts[name] = added.Contexts[name]
	if merged.CurrentContext == "" {
		merged.CurrentContext = name
	}
	return clientcmd.Write(*merged)
}

// isNameTaken reports whether a config has entries of this name that are not known to be for this server.
func isNameTaken(config *api.Config, name, server string) bool {
	if cluster, exists := config.Clusters[name]; exists {
		return cluster.Server != server
	}
	return config.AuthInfos[name] != nil || config.Contexts[name] != nil
}
