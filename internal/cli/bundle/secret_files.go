package bundle

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/client/kubeconfig"
)

// withholdSecrets keeps out of the task archives those secrets that the spec names only at one remove:
// the keys of the SSH configuration, the kubeconfigs that a variable lists, and the keys of a kubeconfig.
func (g *gatherer) withholdSecrets() {
	var paths []string
	for files := range g.keyNames {
		if !strings.HasSuffix(files[0], ".pub") {
			paths = append(paths, files[0])
		}
	}
	var kubeconfigs []string
	source := g.Kubernetes.Kubeconfig
	switch source.Kind {
	case "file":
		kubeconfigs = []string{source.Name}
	case "env":
		kubeconfigs = filepath.SplitList(os.Getenv(source.Name))
	}
	for _, path := range kubeconfigs {
		// Even opening a pipe would take its content from the reader that is to come.
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			paths = append(append(paths, path), kubeconfig.SecretFiles(path)...)
		}
	}
	if err := g.TaskFolders.Withhold(g.Spec, paths); err != nil {
		g.problems.Add(document.Position{}, "%v", err)
	}
}
