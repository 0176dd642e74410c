package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// chartSource is either the files of a local chart or a downloaded archive. Its fields are exported for encoding/gob.
type chartSource struct {
	Files   []manifests.File
	Archive []byte
}

// fetchChart downloads a release's chart unless that is a local one, and verifies the checksum that the spec gives.
func fetchChart(ctx context.Context, wanted manifests.Release) (chartSource, error) {
	spec := wanted.Chart
	if len(spec.Files) > 0 {
		return chartSource{Files: spec.Files}, nil
	}

	archive, err := download(ctx, spec, wanted.Auth)
	if err != nil {
		return chartSource{}, err
	}
	sum := checksum(archive)
	if spec.SHA256 != "" && sum != spec.SHA256 {
		return chartSource{}, fmt.Errorf("%s %s has the SHA-256 %s, and not the spec's %s; it was not installed",
			spec.Name, spec.Version, sum, spec.SHA256)
	}
	return chartSource{Archive: archive}, nil
}

// load returns a new chart on each call, since Helm changes the one that it is given.
func (s chartSource) load() (*chart.Chart, error) {
	if len(s.Files) == 0 {
		return loader.LoadArchive(bytes.NewReader(s.Archive))
	}

	var files []*loader.BufferedFile
	for _, file := range s.Files {
		files = append(files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return loader.LoadFiles(files)
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
