package helm

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const chartArchive = "the archive"

// startRepository starts a chart repository that needs a password. Each version of its chart is served in another way.
func startRepository(t *testing.T) (url, ca string) {
	t.Helper()
	plainServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "the password was sent to another host")
		fmt.Fprint(w, chartArchive)
	}))
	t.Cleanup(plainServer.Close)

	index := fmt.Sprintf(`entries: {shop: [
		{version: v1.0.0, urls: [shop.tgz], digest: "sha256:%s"},
		{version: 2.0.0, urls: [shop.tgz], digest: "0bad"},
		{version: 3.0.0, urls: [%q]},
		{version: 4.0.0, urls: [busy.tgz]},
		{version: 5.0.0, urls: [moved.tgz]},
		{version: 6.0.0, urls: ["oci://@HOST@/shop:6.0.0"]}]}`, checksum([]byte(chartArchive)), plainServer.URL)

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/v2/shop/"):
			serveRegistry(w, r)
		case r.URL.Path == "/index.yaml":
			fmt.Fprint(w, strings.ReplaceAll(index, "@HOST@", r.Host))
		case r.URL.Path == "/busy.tgz":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/moved.tgz":
			http.Redirect(w, r, plainServer.URL, http.StatusFound)
		default:
			fmt.Fprint(w, chartArchive)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// serveRegistry answers with the manifest of the archive, or with one of its blobs.
func serveRegistry(w http.ResponseWriter, r *http.Request) {
	const config = `{"name": "shop"}`
	describe := func(mediaType, blob string) string {
		const format = `{"mediaType": %q, "digest": "sha256:%s", "size": %d}`
		return fmt.Sprintf(format, mediaType, checksum([]byte(blob)), len(blob))
	}
	body := fmt.Sprintf(`{"schemaVersion": 2, "config": %s, "layers": [%s]}`,
		describe(registry.ConfigMediaType, config), describe(registry.ChartLayerMediaType, chartArchive))
	for _, blob := range []string{config, chartArchive} {
		if strings.HasSuffix(r.URL.Path, checksum([]byte(blob))) {
			body = blob
		}
	}
	w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Docker-Content-Digest", "sha256:"+checksum([]byte(body)))
	fmt.Fprint(w, body)
}

func TestFetchChartFromARepository(t *testing.T) {
	type release = manifests.Release
	url, ca := startRepository(t)
	version := func(version string) func(*release) { return func(r *release) { r.Chart.Version = version } }

	for name, test := range map[string]struct {
		change      func(*release)
		wantErr     string
		isTransient bool
	}{
		"a leading v is ignored":   {change: version("1.0.0")},
		"a chart in a registry":    {change: version("6.0.0")},
		"an unknown version":       {change: version("9.0.0"), wantErr: "has no version 9.0.0 of shop, but has v1.0.0"},
		"an unknown chart":         {change: func(r *release) { r.Chart.Name = "blog" }, wantErr: "lists no chart blog"},
		"a wrong password":         {change: func(r *release) { r.Auth.Password = "x" }, wantErr: "username and password"},
		"an unknown CA":            {change: func(r *release) { r.Auth.CA = "" }, wantErr: "set ca to the file"},
		"a wrong pinned checksum":  {change: func(r *release) { r.Chart.SHA256 = "0bad" }, wantErr: "not the spec's 0bad"},
		"a wrong listed checksum":  {change: version("2.0.0"), wantErr: "not the 0bad that the repository lists"},
		"plain HTTP without a pin": {change: version("3.0.0"), wantErr: "for http, set sha256"},
		"a busy server":            {change: version("4.0.0"), wantErr: "503", isTransient: true},
		"a redirect to plain HTTP": {change: version("5.0.0"), wantErr: "redirects from https to http"},
		"plain HTTP with a pin": {change: func(r *release) {
			r.Chart.Version = "3.0.0"
			r.Chart.SHA256 = checksum([]byte(chartArchive))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			wanted := release{
				Chart: manifests.Chart{Name: "shop", Version: "v1.0.0", Repo: url},
				Auth:  manifests.RepoAuth{Username: "me", Password: "right", CA: ca},
			}
			test.change(&wanted)

			source, err := fetchChart(t.Context(), wanted)

			if test.wantErr != "" {
				require.ErrorContains(t, err, test.wantErr)
				assert.Equal(t, test.isTransient, errors.Is(err, ErrUnavailable))
				return
			}
			require.NoError(t, err)
			assert.Equal(t, chartArchive, string(source.Archive))
		})
	}
}
