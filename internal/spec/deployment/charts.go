package deployment

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// readChart checks where a release's chart comes from: an OCI registry, a repository or a local path. A local chart is
// read now, whereas a worker downloads the others.
func readChart(in *source.Input, entry document.Entry[schema.HelmRelease]) manifests.Chart {
	section := entry.V
	written := manifests.Chart{
		Name:    string(section.Chart.V),
		Repo:    string(section.Repo.V),
		Version: section.Version.V,
		SHA256:  strings.ToLower(strings.TrimPrefix(section.SHA256.V, "sha256:")),
	}
	at := section.Chart.At()
	isInRegistry := strings.HasPrefix(written.Name, "oci://")
	isInRepo := section.Repo.IsSet()
	hasURLAsName := strings.Contains(written.Name, "://") || (isInRepo && strings.Contains(written.Name, "/"))
	hasDownloadKeys := section.Version.IsSet() || section.SHA256.IsSet() || section.Username.IsSet() || section.CA.IsSet()

	switch {
	case !section.Chart.IsSet():
		in.Problems.Add(entry.At, "release %s names no chart; add chart, with a path, an oci:// address, or a name in repo",
			entry.Key)
	case !section.Chart.Valid:
	case isInRegistry && (isInRepo || !isRegistryAddress(written.Name)):
		in.Problems.Add(at,
			"write a chart in a registry like oci://registry.example.com/charts/shop, with no login, tag or repo")
	case !isInRegistry && hasURLAsName:
		in.Problems.Add(at, "give the repository's URL as repo, and only the chart's name as chart")
	case isInRegistry || isInRepo:
		checkDownload(written, entry, in.Problems)
	case hasDownloadKeys:
		in.Problems.Add(at,
			"with no repo this is a path, which takes no version, sha256, login or ca; add repo, or remove those")
	default:
		return readLocalChart(in.Resolver.File(section.Chart), in.Problems)
	}
	return written
}

func isRegistryAddress(name string) bool {
	return regexp.MustCompile(`^oci://[^/@\s]+(/[a-z0-9._-]+)+$`).MatchString(name)
}

// checkDownload checks that a chart is pinned, so that every worker gets the same one.
func checkDownload(written manifests.Chart, entry document.Entry[schema.HelmRelease], problems *document.Problems) {
	section := entry.V
	_, versionErr := semver.StrictNewVersion(strings.TrimPrefix(written.Version, "v"))
	isChecksum := regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(written.SHA256)
	isPlainHTTP := strings.HasPrefix(strings.ToLower(written.Repo), "http:")

	switch {
	case versionErr != nil:
		at := cmp.Or(section.Version.At(), entry.At)
		problems.Add(at, "release %s needs one exact version of its chart, such as version: 1.2.3", entry.Key)
	case section.SHA256.IsSet() && !isChecksum:
		problems.Add(section.SHA256.At(), "sha256 must be the 64 digits that sha256sum prints for the chart's archive")
	case isPlainHTTP && (!section.SHA256.IsSet() || section.Password.IsSet()):
		problems.Add(section.Repo.At(),
			"over http, anyone on the way can change the chart and read a password; use https, or set sha256 and no password")
	}
}

func readLocalChart(file source.File, problems *document.Problems) manifests.Chart {
	const maxErrorBytes = 300
	loaded, err := loadChart(file.Path)
	if err != nil {
		reason := text.Line(err.Error(), maxErrorBytes)
		problems.Add(file.At, "%s is no chart's folder or archive: %s; for a chart in a repository, add repo",
			file.Path, reason)
		return manifests.Chart{}
	}

	isVendored := map[string]bool{}
	for _, subchart := range loaded.Dependencies() {
		isVendored[subchart.Name()] = true
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		if !isVendored[dependency.Name] {
			problems.Add(file.At, "the chart depends on %s, which is not in its charts folder; run helm dependency build",
				dependency.Name)
		}
	}

	result := manifests.Chart{Name: loaded.Name(), Version: loaded.Metadata.Version}
	for _, raw := range loaded.Raw {
		result.Files = append(result.Files, manifests.File{Name: raw.Name, Data: raw.Data})
	}
	return result
}
