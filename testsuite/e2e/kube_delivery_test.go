package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}\n", name, value)
}

// values returns what the namespace's ConfigMaps hold under the key "value".
func (w kubeWorld) values() map[string]string {
	w.t.Helper()
	list, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	values := map[string]string{}
	for _, found := range list.Items {
		if value, has := found.Data["value"]; has {
			values[found.Name] = value
		}
	}
	return values
}

// delivers writes a spec whose gates pass at once.
func (w kubeWorld) delivers(section string) { w.kubernetes("\nconverge: {@OWN@}" + section) }

// chart writes one that puts its values "text" and "db.password" in a ConfigMap named after the release.
func (w kubeWorld) chart(folder string) {
	w.write(folder+"/Chart.yaml", "{apiVersion: v2, name: note, version: 1.0.0}")
	w.write(folder+"/values.yaml", "{text: plain, db: {password: none}}")
	w.write(folder+"/templates/note.yaml", `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {value: {{ printf "%s %s %d" .Values.text .Values.db.password .Release.Revision | quote }} }`)
}

func TestManifestsAreAppliedCorrectedAndPruned(t *testing.T) {
	w := withKubernetes(t)
	server := w.serve()
	w.ns.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: @NS@}, data: {other: x}}`)
	w.write("objects/a.yaml", configMap("a", "first")+"---\n"+configMap("theirs", "added"))
	w.write("objects/b.yml", "\ufeff"+strings.ReplaceAll(configMap("b", "only-in-a-manifest"), "\n", "\r\n"))
	w.delivers("\nmanifests: [{path: objects, namespace: @NS@}]")
	assert.Regexp(t, `(?i)\+ .*configmap.*\bb\b`, w.ok("plan").stdout.String())
	assert.Empty(t, w.values(), "a plan writes nothing")
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"a": "first", "b": "only-in-a-manifest", "theirs": "added"}, w.values())
	w.ok("plan", "--exit-code")

	_, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data": {"value": "edited"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	w.ok("apply", "--yes")
	assert.Equal(t, "first", w.values()["a"])

	w.write("objects/a.yaml", configMap("a", "second"))
	require.NoError(t, os.Remove(w.path("objects/b.yml")))
	w.ok("apply", "--yes")
	assert.Equal(t, "second", w.values()["a"])
	assert.NotContains(t, w.values(), "b")
	theirs, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Get(t.Context(), "theirs", metav1.GetOptions{})
	require.NoError(t, err, "what Slipway did not create is never pruned")
	assert.Equal(t, "x", theirs.Data["other"])

	w.write("objects/a.yaml", configMap("a", "second")+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {other: z}}")
	assert.Contains(t, w.fails("apply", "--yes").output(), "conflict")
	assert.NotContains(t, w.everythingStored(server.Address), "only-in-a-manifest")
	assertReplays(t, w.histories(server.Address))
}

func TestAKindAndItsObjectsGoInTogether(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	const object = "{apiVersion: @NS@.test/v1, kind: Note, metadata: {name: one, namespace: @NS@-more}}\n---\n"
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: notes.@NS@.test}, spec: {group: @NS@.test,
  scope: Namespaced, names: {kind: Note, plural: notes}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
`
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: @NS@-more}}"
	w.write("all.yaml", w.expand(object+definition+namespace))
	w.delivers("\nmanifests: [all.yaml]")
	w.ok("apply", "--yes")
	exists := func() error {
		return w.ns.API.CoreV1().RESTClient().Get().AbsPath(w.expand("/apis/@NS@.test/v1/namespaces/@NS@-more/notes/one")).Do(t.Context()).Error()
	}
	require.NoError(t, exists())

	w.write("all.yaml", w.expand(object+namespace))
	assert.Contains(t, w.fails("apply", "--yes", "--allow-destroy").output(), w.expand("notes.@NS@.test"))
	w.write("all.yaml", w.expand(namespace))
	assert.Contains(t, w.fails("apply", "--yes").output(), "--allow-destroy")
	require.NoError(t, exists())
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Error(t, exists())
}

func TestAReleaseIsInstalledUpgradedAndRemoved(t *testing.T) {
	w := withKubernetes(t)
	server := w.serve()
	w.chart("note")
	w.write("password", "{{ fail }},a=b")
	const release = "\nhelm: {memo: {chart: ./note, namespace: @NS@, values: {text: %s}, secret_values: {db.password: {file: password}}}}"
	w.delivers(fmt.Sprintf(release, "hello"))
	w.ok("apply", "--yes")
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"memo": "hello {{ fail }},a=b 1"}, w.values(), "an unchanged release gets no revision")

	w.write("password", "another-password")
	assert.Contains(t, w.ok("plan").stdout.String(), "memo")
	w.ok("apply", "--yes")
	assert.Equal(t, "hello another-password 2", w.values()["memo"])
	assert.NotContains(t, w.everythingStored(server.Address), "another-password")

	w.write("other.yaml", strings.Replace(w.read("cluster.yaml"), "name: shop", "name: other", 1))
	assert.Contains(t, w.fails("apply", "--yes", "-f", "other.yaml").output(), "memo")
	assert.Equal(t, "hello another-password 2", w.values()["memo"], "another cluster's release is left alone")

	w.delivers("")
	assert.Contains(t, w.fails("apply", "--yes").output(), "--allow-destroy")
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Empty(t, w.values())
	assertReplays(t, w.histories(server.Address))
}

func TestAChartFromARepositoryIsChecked(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	w.chart("note")
	loaded, err := loader.Load(w.path("note"))
	require.NoError(t, err)
	archive, err := chartutil.Save(loaded, w.path("repository"))
	require.NoError(t, err)
	content, err := os.ReadFile(archive)
	require.NoError(t, err)
	w.write("repository/index.yaml", "{apiVersion: v1, entries: {note: [{apiVersion: v2, name: note, version: 1.0.0, urls: [note-1.0.0.tgz]}]}}")
	repository := httptest.NewServer(http.FileServer(http.Dir(w.path("repository"))))
	defer repository.Close()
	use := func(version string, sum [sha256.Size]byte) {
		w.delivers(fmt.Sprintf("\nhelm: {memo: {chart: note, repo: %q, version: %s, sha256: \"%x\", namespace: @NS@}}", repository.URL, version, sum))
	}

	use("1.0.0", sha256.Sum256(nil))
	assert.Contains(t, w.fails("apply", "--yes").output(), fmt.Sprintf("%x", sha256.Sum256(content)))
	use("2.0.0", sha256.Sum256(content))
	assert.Contains(t, w.fails("apply", "--yes").output(), "2.0.0")
	assert.Empty(t, w.values())
	use("1.0.0", sha256.Sum256(content))
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"memo": "plain none 1"}, w.values())
}
