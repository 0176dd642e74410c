package deployment

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/sopsfile"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/kubernetes/versions"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	maxReleases = 100
	// maxReleaseNameLength is Helm's limit.
	maxReleaseNameLength  = 53
	defaultReleaseTimeout = 5 * time.Minute
)

func readRelease(in *source.Input, entry document.Entry[schema.HelmRelease]) (manifests.Release, ReleaseSecrets) {
	section := entry.V
	if !desired.IsObjectName(entry.Key) || len(entry.Key) > maxReleaseNameLength {
		in.Problems.Add(entry.At,
			"%q cannot name a release; use up to %d lower-case letters and digits, with hyphens between",
			entry.Key, maxReleaseNameLength)
	}
	if section.Username.IsSet() != section.Password.IsSet() {
		at := cmp.Or(section.Username.At(), section.Password.At())
		in.Problems.Add(at, "username and password go together; add the other")
	}

	release := manifests.Release{
		Ref: manifests.Ref{
			Kind:      manifests.KindRelease,
			Namespace: string(section.Namespace.Or(defaultNamespace)),
			Name:      entry.Key,
		},
		Chart:   readChart(in, entry),
		Auth:    manifests.RepoAuth{Username: section.Username.V, CA: in.Resolver.ReadCA(section.CA, in.Problems)},
		Wait:    section.Wait.V,
		Timeout: schema.DurationOr(section.Timeout, defaultReleaseTimeout),
	}
	for _, pin := range versions.InReleases(release) {
		defect, hasDefect := pin.Defect()
		if hasDefect {
			in.Warnings.Add(cmp.Or(section.Version.At(), section.Chart.At()), "%s", defect.Describe(pin))
		}
	}

	secrets := ReleaseSecrets{Password: in.Resolver.Secret(section.Password.V)}
	release.Values, secrets.encrypted = readValues(in, section)
	for _, value := range section.SecretValues {
		path := parseValuePath(value.Key, value.At, in.Problems)
		release.Secrets = append(release.Secrets, manifests.SecretValue{Path: path})
		secrets.Values = append(secrets.Values, in.Resolver.Secret(value.V))
	}
	return release, secrets
}

// readValues returns the layers of a release's values as JSON: those of its files, and last the inline ones.
// The encrypted files are returned separately, and are not among the layers.
func readValues(in *source.Input, section schema.HelmRelease) (layers []json.RawMessage, encrypted []encryptedValues) {
	for _, written := range section.ValuesFiles {
		file := in.Resolver.File(written)
		content, ok := file.ReadText(in.Problems)
		if !ok {
			continue
		}
		if sopsfile.IsEncrypted(content) {
			encrypted = append(encrypted, encryptedValues{file: file, content: content, index: len(layers)})
		} else {
			layers = append(layers, parseValues(file.Path, content, in.Problems)...)
		}
	}

	if section.Values.Valid {
		layers = append(layers, asHelmReadsIt(section.Values.Node, in.Problems).JSON())
	}
	return layers, encrypted
}

// parseValues returns a layer for each document of a values file.
func parseValues(path string, content []byte, problems *document.Problems) []json.RawMessage {
	var layers []json.RawMessage
	for _, doc := range manifests.ParseValues(path, content, problems) {
		if doc.JSON[0] != '{' {
			problems.Add(doc.At, "values must be a map, such as replicas: 2")
		}
		layers = append(layers, doc.JSON)
	}
	return layers
}

// parseValuePath splits a key of secret_values at its dots. As with helm --set, \. is a dot within a key.
func parseValuePath(written string, at document.Position, problems *document.Problems) []string {
	// No key of a chart's values has a NUL, so that can stand for an escaped dot while the path is split.
	const escapedDot = "\x00"
	keys := strings.Split(strings.ReplaceAll(written, `\.`, escapedDot), ".")
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(key, escapedDot, ".")
		if key == "" || strings.ContainsAny(key, "[]") {
			problems.Add(at, `%q is no path through maps; write it like auth.password, with \. for a dot in a key`, written)
		}
	}
	return keys
}
