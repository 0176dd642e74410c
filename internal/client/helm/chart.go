package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	downloadTimeout  = 5 * time.Minute
	maxDownloadBytes = 128 << 20
)

// ErrNoAnswer means that a repository or a registry may do better later.
var ErrNoAnswer = errors.New("cannot download the chart")

// packedChart is a local chart's files, or else an archive.
type packedChart struct {
	Files   []manifests.File
	Archive []byte
}

func (p packedChart) load() (*chart.Chart, error) {
	if len(p.Files) == 0 {
		return loader.LoadArchive(bytes.NewReader(p.Archive))
	}
	var files []*loader.BufferedFile
	for _, file := range p.Files {
		files = append(files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return loader.LoadFiles(files)
}

func fetch(ctx context.Context, wanted manifests.Release) (packedChart, error) {
	source := wanted.Chart
	if len(source.Files) > 0 {
		return packedChart{Files: source.Files}, nil
	}
	archive, err := download(ctx, source, wanted.Auth)
	if err != nil {
		return packedChart{}, err
	}
	sum := checksum(archive)
	if source.SHA256 != "" && sum != source.SHA256 {
		return packedChart{}, fmt.Errorf("%s %s has the SHA-256 %s, and not the spec's %s; it was not installed",
			source.Name, source.Version, sum, source.SHA256)
	}
	return packedChart{Archive: archive}, nil
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func download(ctx context.Context, source manifests.Chart, login manifests.RepoAuth) (archive []byte, err error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(login.CA))
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DialContext: (&net.Dialer{Timeout: 20 * time.Second}).DialContext, TLSHandshakeTimeout: 20 * time.Second, ResponseHeaderTimeout: time.Minute,
	}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: kubeclient.Bound(ctx, transport), Timeout: downloadTimeout, CheckRedirect: staySecure}
	if source.Repo == "" {
		archive, err = pull(client, source, login)
	} else {
		archive, err = repository{client: client, source: source, login: login}.fetch(ctx)
	}
	if isPassing(err) {
		err = fmt.Errorf("%w: %w", ErrNoAnswer, err)
	} else if errors.As(err, new(x509.UnknownAuthorityError)) {
		err = fmt.Errorf("%w; set ca to the file of the authority that signed it", err)
	}
	return archive, err
}

func staySecure(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= 10 || next.URL.Scheme != "https" && earlier[0].URL.Scheme == "https" {
		return errors.New("it redirects from https to http, or in a circle")
	}
	return nil
}

func isPassing(err error) bool {
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	if answered {
		return isBusy(answer.StatusCode)
	}
	_, onTheWire := errors.AsType[*net.OpError](err)
	slow, isNet := errors.AsType[net.Error](err)
	return onTheWire || isNet && slow.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// pull uses the spec's login, and never one that the worker has for Docker or Helm.
func pull(client *http.Client, source manifests.Chart, login manifests.RepoAuth) ([]byte, error) {
	address := strings.TrimPrefix(source.Name, "oci://")
	host, _, _ := strings.Cut(address, "/")
	empty, err := os.MkdirTemp("", "slipway-helm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	charts, err := registry.NewClient(registry.ClientOptHTTPClient(client), registry.ClientOptCredentialsFile(filepath.Join(empty, "config.json")),
		registry.ClientOptAuthorizer(auth.Client{Client: client, Credential: auth.StaticCredential(host, auth.Credential{Username: login.Username, Password: login.Password})}))
	if err != nil {
		return nil, err
	}
	pulled, err := charts.Pull(address + ":" + source.Version)
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return nil, fmt.Errorf("%s has no version %s, or does not exist; check chart and version", source.Name, source.Version)
	case errors.Is(err, auth.ErrBasicCredentialNotFound), answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return nil, fmt.Errorf("%w; check username and password", err)
	case err != nil:
		return nil, err
	}
	return pulled.Chart.Data, nil
}

// repository is a web server with an index.yaml.
type repository struct {
	client *http.Client
	source manifests.Chart
	login  manifests.RepoAuth
}

func (r repository) fetch(ctx context.Context) ([]byte, error) {
	home, err := url.Parse(r.source.Repo)
	if err != nil {
		return nil, err
	}
	listing := home.JoinPath("index.yaml")
	encoded, err := r.get(ctx, home, listing)
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if yaml.Unmarshal(encoded, &index) != nil || len(index.Entries[r.source.Name]) == 0 {
		return nil, fmt.Errorf("%s lists no chart %s; check repo and chart", listing, r.source.Name)
	}
	var versions []string
	for _, entry := range index.Entries[r.source.Name] {
		versions = append(versions, entry.Version)
		if strings.TrimPrefix(entry.Version, "v") != strings.TrimPrefix(r.source.Version, "v") || len(entry.URLs) == 0 {
			continue
		}
		address, err := listing.Parse(entry.URLs[0])
		if err != nil || address.Scheme != "https" && (address.Scheme != "http" || r.source.SHA256 == "") {
			return nil, fmt.Errorf("the repository keeps the chart at %s; for an oci:// address, give that as chart, and for http, set sha256", entry.URLs[0])
		}
		archive, err := r.get(ctx, home, address)
		listed := strings.TrimPrefix(entry.Digest, "sha256:")
		if err == nil && r.source.SHA256 == "" && listed != "" && listed != checksum(archive) {
			err = fmt.Errorf("%s has the SHA-256 %s, and not the %s that the repository lists; it was not installed", address, checksum(archive), listed)
		}
		return archive, err
	}
	return nil, fmt.Errorf("%s has no version %s of %s, but has %s", home, r.source.Version, r.source.Name, text.List(versions))
}

// get sends the login only to the repository's own host.
func (r repository) get(ctx context.Context, home, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if r.login.Password != "" && address.Scheme == home.Scheme && address.Host == home.Host {
		request.SetBasicAuth(r.login.Username, r.login.Password)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if isBusy(response.StatusCode) {
		return nil, fmt.Errorf("%w: %s answers %s", ErrNoAnswer, address, response.Status)
	} else if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s; check repo, username and password", address, response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxDownloadBytes+1))
	if len(data) > maxDownloadBytes {
		return nil, fmt.Errorf("%s is over the limit of 128 MiB", address)
	}
	return data, err
}
