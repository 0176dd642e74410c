// Package kubeconfig turns an operator's kubeconfig into one that stands alone, and checks on the worker that it does.
// No error quotes a kubeconfig.
package kubeconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
)

var errMalformed = errors.New("this is not a kubeconfig; it must be YAML or JSON with clusters, users and contexts")

// PackFiles is Pack for files, merged as those in $KUBECONFIG are.
func PackFiles(paths []string, context string) (string, error) {
	if len(paths) == 1 {
		content, err := fileio.Read(paths[0], fileio.MaxConfigBytes)
		if err != nil {
			return "", fmt.Errorf("cannot read the kubeconfig: %w", err)
		}
		return Pack(content, filepath.Dir(paths[0]), context)
	}
	// The library reads them again, and has no limits.
	for _, path := range paths {
		content, err := fileio.ReadRegular(path, fileio.MaxConfigBytes)
		if err == nil {
			err = document.CheckAliases(content)
		}
		if err != nil {
			return "", fmt.Errorf("cannot read the kubeconfig: %w", err)
		}
	}
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
	if err != nil {
		return "", errMalformed
	}
	return pack(config, context)
}

// Pack keeps only one context, by default the current one, and inlines the files that it names, relative to dir.
// The result is one line, so that masking it in logs hides nothing else.
func Pack(content []byte, dir, context string) (string, error) {
	if err := document.CheckAliases(content); err != nil {
		return "", fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return "", errMalformed
	}
	dir, err = filepath.Abs(dir)
	if err == nil {
		err = clientcmd.ResolveConfigPaths(config, dir)
	}
	if err != nil {
		return "", err
	}
	return pack(config, context)
}

func pack(config *api.Config, context string) (string, error) {
	cluster, user, err := narrow(config, context)
	if err != nil {
		return "", err
	}
	var token []byte
	for _, file := range []struct {
		path *string
		data *[]byte
	}{{&cluster.CertificateAuthority, &cluster.CertificateAuthorityData}, {&user.ClientCertificate, &user.ClientCertificateData}, {&user.ClientKey, &user.ClientKeyData}, {&user.TokenFile, &token}} {
		if *file.path != "" && len(*file.data) == 0 {
			*file.data, err = fileio.Read(*file.path, fileio.MaxKeyBytes)
			if err != nil {
				return "", fmt.Errorf("the kubeconfig names a file that cannot be read: %w", err)
			}
		}
		*file.path = ""
	}
	user.Token = cmp.Or(strings.TrimSpace(string(token)), user.Token)
	if _, err := restConfig(config, user); err != nil {
		return "", err
	}
	packed, err := clientcmd.Write(*config)
	if err == nil {
		packed, err = yaml.YAMLToJSON(packed)
	}
	if err != nil || !json.Valid(packed) {
		return "", errMalformed
	}
	return string(packed), nil
}

// narrow drops all but one context, and returns its cluster and user.
func narrow(config *api.Config, context string) (*api.Cluster, *api.AuthInfo, error) {
	names := slices.Sorted(maps.Keys(config.Contexts))
	context = cmp.Or(context, config.CurrentContext)
	if context == "" && len(names) == 1 {
		context = names[0]
	}
	chosen, exists := config.Contexts[context]
	switch {
	case len(names) == 0:
		return nil, nil, errMalformed
	case context == "":
		return nil, nil, fmt.Errorf("the kubeconfig has no current context; set kubernetes.context to one of %s", strings.Join(names, ", "))
	case !exists:
		return nil, nil, fmt.Errorf("the kubeconfig has no context %q%s", context, text.Suggest(context, names))
	}
	config.CurrentContext = context
	if api.MinifyConfig(config) != nil || config.Clusters[chosen.Cluster] == nil || config.Clusters[chosen.Cluster].Server == "" {
		return nil, nil, fmt.Errorf("the kubeconfig lacks the server or the user of context %q; add them, or choose another in kubernetes.context", context)
	}
	return config.Clusters[chosen.Cluster], cmp.Or(config.AuthInfos[chosen.AuthInfo], api.NewAuthInfo()), nil
}

func restConfig(config *api.Config, user *api.AuthInfo) (*rest.Config, error) {
	if user.AuthProvider != nil {
		return nil, fmt.Errorf("the kubeconfig logs in by the auth-provider %q, which Slipway lacks; use a token, a client certificate or an exec plugin", user.AuthProvider.Name)
	}
	if user.Exec != nil {
		user.Exec.InteractiveMode = api.NeverExecInteractiveMode
	}
	client, err := clientcmd.NewNonInteractiveClientConfig(*config, config.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's cluster or user is not valid; kubectl says why")
	}
	withoutExec := *client
	withoutExec.ExecProvider = nil
	if _, err := rest.TLSConfigFor(&withoutExec); err != nil {
		return nil, fmt.Errorf("the kubeconfig's certificates cannot be used: %w", err)
	}
	return client, nil
}

// Options say how a worker may use a kubeconfig.
type Options struct {
	Context string
	// Server replaces the kubeconfig's.
	Server string
	// NoExec, if set, refuses a kubeconfig that runs a program, and ends the sentence that says so.
	NoExec string
}

// Unpack refuses a kubeconfig that would read the worker's files.
func Unpack(content []byte, options Options) (*rest.Config, error) {
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil, errMalformed
	}
	cluster, user, err := narrow(config, options.Context)
	switch {
	case err != nil:
		return nil, err
	case cluster.CertificateAuthority+user.ClientCertificate+user.ClientKey+user.TokenFile != "":
		return nil, errors.New("the kubeconfig names files, which a worker does not read; inline them, as kubectl config view --raw --flatten does")
	case user.Exec != nil && options.NoExec != "":
		return nil, fmt.Errorf("the kubeconfig runs the program %s to log in, %s", user.Exec.Command, options.NoExec)
	}
	cluster.Server = cmp.Or(options.Server, cluster.Server)
	return restConfig(config, user)
}

// SecretFiles returns the files with keys and tokens that a kubeconfig file names. One that cannot be read names none.
func SecretFiles(path string) (paths []string) {
	content, err := fileio.ReadRegular(path, fileio.MaxConfigBytes)
	if err != nil || document.CheckAliases(content) != nil {
		return nil
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return nil
	}
	for _, user := range config.AuthInfos {
		for _, name := range []string{user.ClientKey, user.TokenFile} {
			if filepath.IsAbs(name) {
				paths = append(paths, name)
			} else if name != "" {
				paths = append(paths, filepath.Join(filepath.Dir(path), name))
			}
		}
	}
	return paths
}
