package spec

import (
	"cmp"
	"crypto/x509"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	maxReleases    = 100
	maxReleaseName = 53
)

// ReleaseSecrets says where a release's secrets are to be found. Values goes by the indexes of its SecretValues.
type ReleaseSecrets struct {
	Values   []Secret
	Password Secret
}

type releaseSection struct {
	Chart        optional[localPath]   `key:"chart"`
	Repo         optional[webURL]      `key:"repo"`
	Version      optional[string]      `key:"version"`
	SHA256       optional[string]      `key:"sha256"`
	Username     optional[string]      `key:"username"`
	Password     optional[secretRef]   `key:"password"`
	CA           optional[localPath]   `key:"ca"`
	Namespace    optional[objectName]  `key:"namespace"`
	ValuesFiles  []optional[localPath] `key:"values_files"`
	Values       optional[chartValues] `key:"values"`
	SecretValues named[secretRef]      `key:"secret_values"`
	Wait         optional[bool]        `key:"wait"`
	Timeout      optional[duration]    `key:"timeout"`
}

// chartValues is any map.
type chartValues struct{}

func (*chartValues) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	return document.ExpectKind(document.Mapping, node, key, problems)
}

func (chartValues) Schema() document.Schema { return document.Schema{Type: []string{"object", "null"}} }

func (l *loader) addReleases(sections named[releaseSection]) {
	d := &l.spec.Kubernetes.Delivery
	for i, entry := range sections {
		if i == maxReleases {
			l.problems.Add(entry.At, "helm is over the limit of %d releases; leave some to Flux", maxReleases)
		}
		if !desired.IsObjectName(entry.Key) || len(entry.Key) > maxReleaseName {
			l.problems.Add(entry.At, "%q cannot name a release; use up to %d lower-case letters and digits, with hyphens between", entry.Key, maxReleaseName)
		}
		section := entry.V
		release := manifests.Release{
			Ref:   manifests.Ref{Kind: manifests.KindRelease, Namespace: string(section.Namespace.Or("default")), Name: entry.Key},
			Chart: l.chart(entry), Auth: l.chartLogin(section),
			Wait: section.Wait.V, Timeout: text.Duration(section.Timeout.Or(duration(5 * time.Minute))),
		}
		l.checkChartVersion(release.Chart, cmp.Or(section.Version.At(), section.Chart.At()))
		secrets := ReleaseSecrets{Password: l.secret(section.Password.V)}
		l.addValues(&release, &secrets, section)
		d.Releases, d.Secrets = append(d.Releases, release), append(d.Secrets, secrets)
	}
}

func (l *loader) chart(entry document.Entry[releaseSection]) manifests.Chart {
	s := entry.V
	c := manifests.Chart{Name: string(s.Chart.V), Repo: string(s.Repo.V), Version: s.Version.V, SHA256: strings.ToLower(strings.TrimPrefix(s.SHA256.V, "sha256:"))}
	inRegistry, plain := strings.HasPrefix(c.Name, "oci://"), strings.HasPrefix(strings.ToLower(c.Repo), "http:")
	_, unpinned := semver.StrictNewVersion(strings.TrimPrefix(c.Version, "v"))
	switch {
	case !s.Chart.IsSet():
		l.problems.Add(entry.At, "release %s names no chart; add chart, with a path, an oci:// address, or a name in repo", entry.Key)
	case !s.Chart.Valid:
	case inRegistry && (s.Repo.IsSet() || !regexp.MustCompile(`^oci://[^/@\s]+(/[a-z0-9._-]+)+$`).MatchString(c.Name)):
		l.problems.Add(s.Chart.At(), "write a chart in a registry like oci://registry.example.com/charts/shop, with no login, tag or repo")
	case !inRegistry && strings.Contains(c.Name, "://"), s.Repo.IsSet() && strings.Contains(c.Name, "/"):
		l.problems.Add(s.Chart.At(), "give the repository's URL as repo, and only the chart's name as chart")
	case !inRegistry && !s.Repo.IsSet():
		if s.Version.IsSet() || s.SHA256.IsSet() || s.Username.IsSet() || s.CA.IsSet() {
			l.problems.Add(s.Chart.At(), "with no repo this is a path, which takes no version, sha256, login or ca; add repo, or remove those")
			return c
		}
		return l.localChart(l.locate(s.Chart))
	case unpinned != nil:
		l.problems.Add(cmp.Or(s.Version.At(), entry.At), "release %s needs one exact version of its chart, such as version: 1.2.3", entry.Key)
	case s.SHA256.IsSet() && !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(c.SHA256):
		l.problems.Add(s.SHA256.At(), "sha256 must be the 64 digits that sha256sum prints for the chart's archive")
	case plain && (!s.SHA256.IsSet() || s.Password.IsSet()):
		l.problems.Add(s.Repo.At(), "over http, anyone on the way can change the chart and read a password; use https, or set sha256 and no password")
	}
	return c
}

func (l *loader) localChart(source File) (c manifests.Chart) {
	loaded, err := loadChart(source.Path)
	if err != nil {
		l.problems.Add(source.At, "%s is no chart's folder or archive: %s; for a chart in a repository, add repo", source.Path, text.Line(err.Error(), 300))
		return c
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(have *chart.Chart) bool { return have.Name() == needed.Name }) {
			l.problems.Add(source.At, "the chart depends on %s, which is not in its charts folder; run helm dependency build", needed.Name)
		}
	}
	c.Name, c.Version = loaded.Name(), loaded.Metadata.Version
	for _, file := range loaded.Raw {
		c.Files = append(c.Files, manifests.File{Name: file.Name, Data: file.Data})
	}
	return c
}

func (l *loader) chartLogin(section releaseSection) manifests.RepoAuth {
	if section.Username.IsSet() != section.Password.IsSet() {
		l.problems.Add(cmp.Or(section.Username.At(), section.Password.At()), "username and password go together; add the other")
	}
	data, read := l.readWhole(l.locate(section.CA))
	data = document.ToUTF8(data)
	if read && !x509.NewCertPool().AppendCertsFromPEM(data) {
		l.problems.Add(section.CA.At(), "%s has no certificate in it; name a PEM file", section.CA.V)
	}
	return manifests.RepoAuth{Username: section.Username.V, CA: string(data)}
}

func (l *loader) addValues(release *manifests.Release, secrets *ReleaseSecrets, section releaseSection) {
	for _, path := range section.ValuesFiles {
		file := l.locate(path)
		data, _ := l.readWhole(file)
		for _, doc := range manifests.ParseDocuments(file.Path, data, l.problems) {
			if doc.JSON[0] != '{' {
				l.problems.Add(doc.At, "values must be a map, such as replicas: 2")
			}
			release.Values = append(release.Values, doc.JSON)
		}
	}
	if section.Values.Valid {
		release.Values = append(release.Values, asValuesFile(section.Values.Node, l.problems).JSON())
	}
	for _, entry := range section.SecretValues {
		// A key cannot hold a NUL, which makes that free to stand for an escaped dot.
		path := strings.Split(strings.ReplaceAll(entry.Key, `\.`, "\x00"), ".")
		for i, key := range path {
			path[i] = strings.ReplaceAll(key, "\x00", ".")
			if key == "" || strings.ContainsAny(key, "[]") {
				l.problems.Add(entry.At, `%q is no path through maps; write it like auth.password, with \. for a dot in a key`, entry.Key)
			}
		}
		release.Secrets, secrets.Values = append(release.Secrets, manifests.SecretValue{Path: path}), append(secrets.Values, l.secret(entry.V))
	}
}
