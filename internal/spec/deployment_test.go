package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInvalidManifestsAndReleasesAreRefused(t *testing.T) {
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
	for _, c := range []struct{ section, file, want string }{
		{"manifests: [m.yaml]", "", "is empty"},
		{"manifests: [gone.yaml]", object, "gone.yaml"},
		{"manifests: [m.yaml]", object + "---\n" + object, "m.yaml:3"},
		{"manifests: [m.yaml]", object + "---\n\nkind: [\n", "invalid YAML"},
		{"manifests: [m.yaml]", "{apiVersion: v1, kind: Secret, metadata: {name: a}, sops: {}}", "encrypted with sops"},
		{"manifests: [m.yaml]", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "kustomize build"},
		{"manifests: [m.yaml]", "{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}", "has no metadata.name"},
		{"manifests: [m.yaml]", "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {on: true}}}", "put it in quotes"},
		{"manifests: [m.yaml]", "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: not base64}}", "stringData"},
		{"manifests: [m.yaml]", "{apiVersion: v1, kind: List, items: [{}]}", "item 1"},
		{"helm: {a: {}}", "", "names no chart"},
		{"helm: {A: {chart: oci://r.test/a, version: 1.0.0}}", "", "cannot name a release"},
		{"helm: {a: {chart: a, repo: 'https://r.test', version: ^1.0}}", "", "one exact version"},
		{"helm: {a: {chart: a, repo: 'http://r.test', version: 1.0.0}}", "", "use https"},
		{"helm: {a: {chart: a, repo: 'https://r.test', version: 1.0.0, username: u}}", "", "go together"},
		{"helm: {a: {chart: 'oci://r.test/a:1', version: 1.0.0}}", "", "no login, tag or repo"},
		{"helm: {a: {chart: ./gone}}", "", "is no chart's folder"},
		{"helm: {a: {chart: oci://r.test/a, version: 1.0.0, values_files: [m.yaml]}}", "[1]", "values must be a map"},
		{
			"helm: {a: {chart: oci://r.test/a, version: 1.0.0, secret_values: {'a[0]': {env: A}}}}",
			"", "no path through maps",
		},
	} {
		t.Run(c.section+" "+c.want, func(t *testing.T) {
			_, err := load(t, "kubernetes:\n  kubeconfig: {env: KUBE}\n  "+c.section, map[string]string{"m.yaml": c.file})
			assert.ErrorContains(t, err, c.want)
		})
	}
}
