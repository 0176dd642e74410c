package helm

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/errdef"
	orasauth "oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// pullFromRegistry uses the spec's credentials, and never those that the worker has for Docker or Helm.
func pullFromRegistry(client *http.Client, chart manifests.Chart, auth manifests.RepoAuth) ([]byte, error) {
	reference := strings.TrimPrefix(chart.Name, "oci://")
	host, _, _ := strings.Cut(reference, "/")
	credential := orasauth.StaticCredential(host, orasauth.Credential{Username: auth.Username, Password: auth.Password})

	// Helm always opens a file of credentials, so it is given one that does not exist.
	emptyDir, err := os.MkdirTemp("", "slipway-helm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(emptyDir)

	registryClient, err := registry.NewClient(
		registry.ClientOptHTTPClient(client),
		registry.ClientOptCredentialsFile(filepath.Join(emptyDir, "config.json")),
		registry.ClientOptAuthorizer(orasauth.Client{Client: client, Credential: credential}),
	)
	if err != nil {
		return nil, err
	}

	pulled, err := registryClient.Pull(reference + ":" + chart.Version)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return nil, fmt.Errorf("%s has no version %s, or does not exist; check chart and version",
			chart.Name, chart.Version)
	case isAccessDenied(err):
		return nil, fmt.Errorf("%w; check username and password", err)
	case err != nil:
		return nil, err
	default:
		return pulled.Chart.Data, nil
	}
}

func isAccessDenied(err error) bool {
	if errors.Is(err, orasauth.ErrBasicCredentialNotFound) {
		return true
	}
	response, isResponse := errors.AsType[*errcode.ErrorResponse](err)
	return isResponse && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden)
}
