package helm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const maxDownloadBytes = 128 << 20

// repository is a chart repository, which is a web server with an index.yaml.
type repository struct {
	client *http.Client
	url    *url.URL
	auth   manifests.RepoAuth
}

// indexEntry is one version of a chart in an index.yaml.
type indexEntry struct {
	Version string
	Digest  string
	URLs    []string
}

func downloadFromRepository(
	ctx context.Context, client *http.Client, chart manifests.Chart, auth manifests.RepoAuth,
) ([]byte, error) {
	repoURL, err := url.Parse(chart.Repo)
	if err != nil {
		return nil, err
	}
	repo := repository{client: client, url: repoURL, auth: auth}
	entry, err := repo.findEntry(ctx, chart)
	if err != nil {
		return nil, err
	}

	if strings.HasPrefix(entry.URLs[0], "oci://") {
		return repo.pull(entry)
	}

	// Plain HTTP is safe only if the spec pins the checksum, which fetchChart verifies.
	isPinned := chart.SHA256 != ""
	archiveURL, err := repo.indexURL().Parse(entry.URLs[0])
	isAllowed := err == nil && (archiveURL.Scheme == "https" || archiveURL.Scheme == "http" && isPinned)
	if !isAllowed {
		return nil, fmt.Errorf("the repository keeps the chart at %s, which is not https; for http, set sha256",
			entry.URLs[0])
	}
	archive, err := repo.get(ctx, archiveURL)
	if err != nil {
		return nil, err
	}

	sum := checksum(archive)
	listedSum := strings.TrimPrefix(entry.Digest, "sha256:")
	if !isPinned && listedSum != "" && listedSum != sum {
		return nil, fmt.Errorf("%s has the SHA-256 %s, and not the %s that the repository lists; it was not installed",
			archiveURL, sum, listedSum)
	}
	return archive, nil
}

func (r repository) indexURL() *url.URL { return r.url.JoinPath("index.yaml") }

// findEntry returns an entry that has at least one URL. It ignores a leading "v" in versions.
func (r repository) findEntry(ctx context.Context, chart manifests.Chart) (indexEntry, error) {
	encoded, err := r.get(ctx, r.indexURL())
	if err != nil {
		return indexEntry{}, err
	}
	var index struct{ Entries map[string][]indexEntry }
	err = yaml.Unmarshal(encoded, &index)
	entries := index.Entries[chart.Name]
	if err != nil || len(entries) == 0 {
		return indexEntry{}, fmt.Errorf("%s lists no chart %s; check repo and chart", r.indexURL(), chart.Name)
	}

	var versions []string
	for _, entry := range entries {
		isWanted := strings.TrimPrefix(entry.Version, "v") == strings.TrimPrefix(chart.Version, "v")
		if isWanted && len(entry.URLs) > 0 {
			return entry, nil
		}
		versions = append(versions, entry.Version)
	}
	return indexEntry{}, fmt.Errorf("%s has no version %s of %s, but has %s",
		r.url, chart.Version, chart.Name, text.List(versions))
}

// pull gets a chart that the index has in a registry. Like get, it sends the credentials only to the repository's host.
func (r repository) pull(entry indexEntry) ([]byte, error) {
	address, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, err
	}
	path, tag, _ := strings.Cut(address.Path, ":")
	chart := manifests.Chart{Name: "oci://" + address.Host + path, Version: cmp.Or(tag, entry.Version)}

	var auth manifests.RepoAuth
	if address.Host == r.url.Host {
		auth = r.auth
	}
	return pullFromRegistry(r.client, chart, auth)
}

// get sends the credentials only to the repository's own host, since an index can point anywhere.
func (r repository) get(ctx context.Context, address *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	isSameOrigin := address.Scheme == r.url.Scheme && address.Host == r.url.Host
	if isSameOrigin && r.auth.Password != "" {
		request.SetBasicAuth(r.auth.Username, r.auth.Password)
	}

	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if isTransientStatus(response.StatusCode) {
		return nil, fmt.Errorf("%w: %s answers %s", ErrUnavailable, address, response.Status)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s; check repo, username and password", address, response.Status)
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, maxDownloadBytes+1))
	if len(body) > maxDownloadBytes {
		return nil, fmt.Errorf("%s is over the limit of 128 MiB", address)
	}
	return body, err
}
