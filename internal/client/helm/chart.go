package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"helm.sh/helm/v4/pkg/action"
	anychart "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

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

	packed, err := download(ctx, spec, wanted.Auth)
	if err != nil {
		return chartSource{}, err
	}
	sum := checksum(packed)
	if spec.SHA256 != "" && sum != spec.SHA256 {
		return chartSource{}, fmt.Errorf("%s %s has the SHA-256 %s, and not the spec's %s; it was not installed",
			spec.Name, spec.Version, sum, spec.SHA256)
	}
	return chartSource{Archive: packed}, nil
}

// load returns a new chart on each call, since Helm changes the one that it is given.
func (s chartSource) load() (*chart.Chart, error) {
	if len(s.Files) == 0 {
		return loader.LoadArchive(bytes.NewReader(s.Archive))
	}

	var files []*archive.BufferedFile
	for _, file := range s.Files {
		files = append(files, &archive.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return loader.LoadFiles(files)
}

// crdFiles returns the files in the crds folders of the chart, and of the dependencies that the values enable.
func (s chartSource) crdFiles(values jsonObject) ([]chart.CRD, error) {
	loaded, err := s.load()
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	return loaded.CRDObjects(), nil
}

// checkInstallable makes the checks that only the helm command has, and not its library. An upgrade to such a chart
// would delete the objects that it fails to render.
func checkInstallable(loaded *chart.Chart) error {
	if loaded.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which has no objects; name a chart that depends on it", loaded.Name())
	}
	var required []anychart.Dependency
	for _, dependency := range loaded.Metadata.Dependencies {
		required = append(required, dependency)
	}
	if err := action.CheckDependencies(loaded, required); err != nil {
		return fmt.Errorf("the chart was packaged without its dependencies: %w", err)
	}
	return nil
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
