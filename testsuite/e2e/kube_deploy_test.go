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
	"golang.org/x/crypto/bcrypt"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/registry"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}\n", name, value)
}

// configMapValues returns what the namespace's ConfigMaps hold under the key "value".
func (w kubeWorkstation) configMapValues() map[string]string {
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

// deploySpec writes a spec whose gates pass at once.
func (w kubeWorkstation) deploySpec(section string) { w.kubernetes("\nconverge: {@OWN@}" + section) }

// chart writes a Helm chart that puts its values "text" and "db.password" in a ConfigMap named after the release.
func (w kubeWorkstation) chart(folder string) {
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
	w.deploySpec("\nmanifests: [{path: objects, namespace: @NS@}]")
	assert.Regexp(t, `(?i)\+ .*configmap.*\bb\b`, w.ok("plan").stdout.String())
	assert.Empty(t, w.configMapValues(), "a plan writes nothing")
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"a": "first", "b": "only-in-a-manifest", "theirs": "added"}, w.configMapValues())
	w.ok("plan", "--exit-code")

	patch := []byte(`{"data": {"value": "edited"}}`)
	configMaps := w.ns.API.CoreV1().ConfigMaps(w.ns.Name)
	_, err := configMaps.Patch(t.Context(), "a", types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	w.ok("apply", "--yes")
	assert.Equal(t, "first", w.configMapValues()["a"])

	w.write("objects/a.yaml", configMap("a", "second"))
	require.NoError(t, os.Remove(w.path("objects/b.yml")))
	w.ok("apply", "--yes")
	assert.Equal(t, "second", w.configMapValues()["a"])
	assert.NotContains(t, w.configMapValues(), "b")
	theirs, err := configMaps.Get(t.Context(), "theirs", metav1.GetOptions{})
	require.NoError(t, err, "what Slipway did not create is never pruned")
	assert.Equal(t, "x", theirs.Data["other"])

	const conflicting = "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {other: z}}"
	w.write("objects/a.yaml", configMap("a", "second")+"---\n"+conflicting)
	assert.Contains(t, w.fails("apply", "--yes").output(), "conflict")
	assert.NotContains(t, w.everythingStored(server.Address), "only-in-a-manifest")
	assertReplays(t, w.histories(server.Address))
}

func TestACustomResourceAndItsDefinitionAreAppliedTogether(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	const object = "{apiVersion: @NS@.test/v1, kind: Note, metadata: {name: one, namespace: @NS@-more}}\n---\n"
	const definition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.@NS@.test}
spec:
  group: @NS@.test
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
`
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: @NS@-more}}"
	w.write("all.yaml", w.expand(object+definition+namespace))
	w.deploySpec("\nmanifests: [all.yaml]")
	w.ok("apply", "--yes")
	exists := func() error {
		path := w.expand("/apis/@NS@.test/v1/namespaces/@NS@-more/notes/one")
		return w.ns.API.CoreV1().RESTClient().Get().AbsPath(path).Do(t.Context()).Error()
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
	const release = `
helm:
  memo:
    chart: ./note
    namespace: @NS@
    values: {text: %s}
    secret_values: {db.password: {file: password}}`
	w.deploySpec(fmt.Sprintf(release, "hello"))
	w.ok("apply", "--yes")
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"memo": "hello {{ fail }},a=b 1"}, w.configMapValues(),
		"an unchanged release gets no revision")

	w.write("password", "another-password")
	assert.Contains(t, w.ok("plan").stdout.String(), "memo")
	w.ok("apply", "--yes")
	assert.Equal(t, "hello another-password 2", w.configMapValues()["memo"])
	assert.NotContains(t, w.everythingStored(server.Address), "another-password")

	w.write("other.yaml", strings.Replace(w.read("cluster.yaml"), "name: shop", "name: other", 1))
	assert.Contains(t, w.fails("apply", "--yes", "-f", "other.yaml").output(), "memo")
	assert.Equal(t, "hello another-password 2", w.configMapValues()["memo"], "another cluster's release is left alone")

	w.deploySpec("")
	assert.Contains(t, w.fails("apply", "--yes").output(), "--allow-destroy")
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Empty(t, w.configMapValues())
	assertReplays(t, w.histories(server.Address))
}

// packagedChart packages the test chart into the folder repository, and returns the archive.
func (w kubeWorkstation) packagedChart() []byte {
	w.chart("note")
	loaded, err := loader.Load(w.path("note"))
	require.NoError(w.t, err)
	archive, err := chartutil.Save(loaded, w.path("repository"))
	require.NoError(w.t, err)
	content, err := os.ReadFile(archive)
	require.NoError(w.t, err)
	return content
}

func TestAChartFromARepositoryIsChecked(t *testing.T) {
	w := withKubernetes(t)
	w.serve()
	content := w.packagedChart()
	w.write("repository/index.yaml", `apiVersion: v1
entries:
  note: [{apiVersion: v2, name: note, version: 1.0.0, urls: [note-1.0.0.tgz]}]`)
	repository := httptest.NewServer(http.FileServer(http.Dir(w.path("repository"))))
	defer repository.Close()
	use := func(version string, sum [sha256.Size]byte) {
		w.deploySpec(fmt.Sprintf(`
helm:
  memo: {chart: note, repo: %q, version: %s, sha256: "%x", namespace: @NS@}`, repository.URL, version, sum))
	}

	use("1.0.0", sha256.Sum256(nil))
	assert.Contains(t, w.fails("apply", "--yes").output(), fmt.Sprintf("%x", sha256.Sum256(content)))
	use("2.0.0", sha256.Sum256(content))
	assert.Contains(t, w.fails("apply", "--yes").output(), "2.0.0")
	assert.Empty(t, w.configMapValues())
	use("1.0.0", sha256.Sum256(content))
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"memo": "plain none 1"}, w.configMapValues())
}

func TestAChartFromARegistryWithALogin(t *testing.T) {
	peer.Slow(t)
	w := withKubernetes(t)
	w.serve()
	const password = "a-registry's-password"
	ip, port := sshd.Address()
	address := hostPort(ip, port)
	httpClient := &http.Client{Transport: &http.Transport{TLSClientConfig: w.writeCertificate(ip)}}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	require.NoError(t, err)
	w.write("htpasswd", "shop:"+string(hash))
	w.write("registry.yaml", fmt.Sprintf(`version: 0.1
storage: {inmemory: {}}
auth: {htpasswd: {realm: test, path: htpasswd}}
http: {addr: %q, tls: {certificate: tls.crt, key: tls.key}}`, address))
	startProcess(t, w.command(peer.Find(t, "docker-registry"), "serve", "registry.yaml")).prints("listening on")
	charts, err := registry.NewClient(
		registry.ClientOptHTTPClient(httpClient),
		registry.ClientOptBasicAuth("shop", password),
		registry.ClientOptCredentialsFile(w.path("logins.json")),
	)
	require.NoError(t, err)
	_, err = charts.Push(w.packagedChart(), address+"/charts/note:1.0.0")
	require.NoError(t, err)
	use := func(version, password, more string) {
		w.write("password", password)
		w.deploySpec(fmt.Sprintf(`
helm:
  memo:
    chart: oci://%s/charts/note
    version: %s
    username: shop
    password: {file: password}
    namespace: @NS@
    %s`, address, version, more))
	}

	use("1.0.0", password, "")
	w.fails("apply", "--yes").prints("unknown authority", "set ca")
	use("1.0.0", "a-wrong-password", "ca: tls.crt")
	w.fails("apply", "--yes").prints("check username and password")
	use("2.0.0", password, "ca: tls.crt")
	w.fails("apply", "--yes").prints("has no version 2.0.0")
	assert.Empty(t, w.configMapValues())
	use("1.0.0", password, "ca: tls.crt")
	w.ok("apply", "--yes")
	assert.Equal(t, map[string]string{"memo": "plain none 1"}, w.configMapValues())
}
