package kubeconfig

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
)

// Pack returns a self-contained kubeconfig. It keeps only one context, by default the current one, and inlines the
// files that this context names, which are relative to dir.
//
// The result is a single line of JSON. Secrets are masked in logs line by line, and the lines of a kubeconfig in YAML
// would hide unrelated output.
func Pack(content []byte, dir, context string) (string, error) {
	if err := document.CheckAliases(content); err != nil {
		return "", unreadableError(err)
	}
	config, err := parse(content)
	if err != nil {
		return "", err
	}

	absoluteDir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := clientcmd.ResolveConfigPaths(config, absoluteDir); err != nil {
		return "", err
	}
	return pack(config, context)
}

// PackFiles is Pack for files, which are merged as those in $KUBECONFIG are.
func PackFiles(paths []string, context string) (string, error) {
	if len(paths) == 1 {
		content, err := fileio.Read(paths[0], fileio.MaxConfigBytes)
		if err != nil {
			return "", unreadableError(err)
		}
		return Pack(content, filepath.Dir(paths[0]), context)
	}

	// The library reads the files itself and without any limits, so they are checked first.
	for _, path := range paths {
		if _, err := readWithinLimits(path); err != nil {
			return "", unreadableError(err)
		}
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	config, err := rules.Load()
	if err != nil {
		return "", errMalformed
	}
	return pack(config, context)
}

func unreadableError(cause error) error { return fmt.Errorf("cannot read the kubeconfig: %w", cause) }

// readWithinLimits reads a regular file, and fails if it is too large or if its YAML aliases would expand too far.
func readWithinLimits(path string) ([]byte, error) {
	content, err := fileio.ReadRegular(path, fileio.MaxConfigBytes)
	if err != nil {
		return nil, err
	}
	return content, document.CheckAliases(content)
}

func pack(config *api.Config, context string) (string, error) {
	selected, err := minify(config, context)
	if err != nil {
		return "", err
	}
	if err := selected.inlineFiles(); err != nil {
		return "", fmt.Errorf("the kubeconfig names a file that cannot be read: %w", err)
	}
	if _, err := selected.restConfig(); err != nil {
		return "", err
	}

	asYAML, err := clientcmd.Write(*selected.config)
	if err != nil {
		return "", errMalformed
	}
	asJSON, err := yaml.YAMLToJSON(asYAML)
	if err != nil || !json.Valid(asJSON) {
		return "", errMalformed
	}
	return string(asJSON), nil
}

// inlineFiles replaces every path with the content of its file. A certificate or a key that is inline already is kept,
// but a token file overrides an inline token, as it does in client-go.
func (m minified) inlineFiles() error {
	var tokenFileContent []byte
	files := []struct {
		path *string
		data *[]byte
	}{
		{&m.cluster.CertificateAuthority, &m.cluster.CertificateAuthorityData},
		{&m.user.ClientCertificate, &m.user.ClientCertificateData},
		{&m.user.ClientKey, &m.user.ClientKeyData},
		{&m.user.TokenFile, &tokenFileContent},
	}
	for _, file := range files {
		if *file.path != "" && len(*file.data) == 0 {
			content, err := fileio.Read(*file.path, fileio.MaxKeyBytes)
			if err != nil {
				return err
			}
			*file.data = content
		}
		*file.path = ""
	}

	token := strings.TrimSpace(string(tokenFileContent))
	if token != "" {
		m.user.Token = token
	}
	return nil
}

// SecretFiles returns the paths of the keys and tokens that a kubeconfig file names.
// It returns none if the kubeconfig cannot be read.
func SecretFiles(path string) []string {
	content, err := readWithinLimits(path)
	if err != nil {
		return nil
	}
	config, err := parse(content)
	if err != nil {
		return nil
	}

	var paths []string
	for _, user := range config.AuthInfos {
		for _, name := range []string{user.ClientKey, user.TokenFile} {
			switch {
			case filepath.IsAbs(name):
				paths = append(paths, name)
			case name != "":
				paths = append(paths, filepath.Join(filepath.Dir(path), name))
			}
		}
	}
	return paths
}
