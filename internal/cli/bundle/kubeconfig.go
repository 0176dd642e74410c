package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/client/kubeconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// ReadKubernetes adds the kubeconfig and the secret headers of the services gate to a finalized bundle. Its error is a
// *document.Problems.
func (b *Bundle) ReadKubernetes() error {
	if !b.Desired.HasKubeconfig() {
		return nil
	}
	settings := b.Desired.Kubernetes
	var problems document.Problems

	if settings.Kubeconfig.Output == nil {
		secret := b.Kubernetes.Kubeconfig
		packed, err := b.readKubeconfig(secret, settings.Context)
		if err != nil {
			problems.Add(secret.At, "%v", err)
		}
		b.SecretValues[desired.KubeconfigSecret] = packed
	}

	for _, name := range settings.Gates.HeaderSecrets() {
		secret := b.Secrets[name]
		value := b.readOptional(secret, &problems)
		if err := schema.Validate[schema.HeaderText](value); err != nil {
			problems.Add(secret.At, "%v", err)
		}
		b.SecretValues[name] = value
	}
	return problems.Err()
}

// readKubeconfig returns a kubeconfig that has only the one context, and that refers to no file.
func (b *Bundle) readKubeconfig(secret source.Secret, contextName string) (string, error) {
	if secret.Kind == source.FromFile {
		_, err := os.Stat(secret.Name)
		if errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf(
				"cannot read the kubeconfig: there is no %s; for one that a task makes, write kubeconfig: {output: TASK.NAME}",
				secret.Name)
		}
		return kubeconfig.PackFiles([]string{secret.Name}, contextName)
	}

	value, err := b.secrets.Read(secret)
	if err != nil {
		return "", err
	}
	if secret.Kind == source.FromSops {
		return kubeconfig.Pack([]byte(value), filepath.Dir(secret.Name), contextName)
	}

	// A variable holds either a kubeconfig itself or, like $KUBECONFIG, a list of files that need not all exist.
	isDocument := strings.ContainsAny(value, "\n{")
	if isDocument {
		return kubeconfig.Pack([]byte(value), filepath.Dir(secret.At.File), contextName)
	}
	paths := slices.DeleteFunc(filepath.SplitList(value), isMissing)
	if len(paths) == 0 {
		return "", fmt.Errorf("the variable %s holds neither a kubeconfig nor the path of one; if it is base64, decode it",
			secret.Name)
	}
	return kubeconfig.PackFiles(paths, contextName)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// kubeconfigSecretFiles returns the paths of the kubeconfig files, and of the keys and tokens that those refer to.
func kubeconfigSecretFiles(secret source.Secret) []string {
	var candidates []string
	switch secret.Kind {
	case source.FromFile:
		candidates = []string{secret.Name}
	case source.FromEnv:
		candidates = filepath.SplitList(os.Getenv(secret.Name))
	default:
		return nil
	}

	var paths []string
	for _, path := range candidates {
		// A pipe must not be opened here, because it can be read only once.
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
			paths = append(paths, kubeconfig.SecretFiles(path)...)
		}
	}
	return paths
}
