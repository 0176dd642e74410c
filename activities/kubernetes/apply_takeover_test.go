package kubernetes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/testsuite/kubetest"
)

func TestTheFieldsOfControllersAndOfOtherCommandsStay(t *testing.T) {
	const start = `{apiVersion: apps/v1, kind: Deployment, ` + workloadStart + plainPod + `, paused: true, %s}}`
	f := newDeployFixture(t)
	f.adopt([]string{fmt.Sprintf(start, "web", "replicas: 1, minReadySeconds: 5")}, "apply")
	f.ns.Kubectl("", "scale", "deployment/web", "--replicas=3")
	f.ns.Kubectl("", "annotate", "deployment/web", "by=hand")
	f.ns.Kubectl("", "patch", "deployment/web", "--field-manager=injector",
		`--patch={"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "s"}]}}}}`)

	f.deploy(manifestsOf(fmt.Sprintf(start, "web", "")))
	f.deploy(manifestsOf(fmt.Sprintf(start, "web", "strategy: {type: Recreate}")))

	live := f.get("Deployment.apps", "web")
	spec, _, _ := unstructured.NestedMap(live.Object, "spec")
	assert.EqualValues(t, 3, spec["replicas"])
	assert.NotContains(t, spec, "minReadySeconds")
	assert.Equal(t, map[string]any{"type": "Recreate"}, spec["strategy"])
	assert.Contains(t, fmt.Sprint(spec["template"]), "sidecar")
	assert.Equal(t, "hand", live.GetAnnotations()["by"])
}

func TestAnUnchangedManifestRemovesNoneOfKubectlsFields(t *testing.T) {
	f := newDeployFixture(t)
	web := func(fields string) string { return fmt.Sprintf(inContainer, "web", fields) }
	unchanged := web("env: [{name: PORT}]")
	f.adopt([]string{web("env: [{name: PORT}, {name: DEBUG}]")}, "apply")
	f.shareFields([]string{unchanged})
	f.inventory = f.target([]specPart{manifestsOf(unchanged)}).Diff.Inventory(true)
	spec := f.get("Deployment.apps", "web").Object["spec"]

	f.deploy(manifestsOf(unchanged))
	assert.Equal(t, spec, f.get("Deployment.apps", "web").Object["spec"])

	f.deploy(manifestsOf(web("env: [{name: PORT}], tty: true")))
	assert.NotContains(t, fmt.Sprint(f.get("Deployment.apps", "web").Object["spec"]), "DEBUG")
}

func TestAFieldThatWasEditedByHandGoesWithItsManifest(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(manifestsOf(configMap("a", "kept: old, edited: old")))
	f.ns.Kubectl("", "patch", "configmap/a", `--patch={"data": {"edited": "new", "added": "new"}}`)
	f.deploy(manifestsOf(configMap("a", "kept: old")))
	assert.Equal(t, "added: new, kept: old", f.data("a"))
}

func TestAnObjectThatIsNotAdoptedLosesOnlyWhatItsManifestHad(t *testing.T) {
	f := newDeployFixture(t)
	whole := configMap("whole", "kept: old, stale: old")
	f.kubectl([]string{whole, configMap("part", "theirs: old")}, "apply")

	f.deploy(manifestsOf(whole, configMap("part", "added: new")))
	assert.Contains(t, f.results(), "/part: the fields that kubectl has applied")
	assert.NotContains(t, f.results(), "/whole: the fields")

	f.deploy(manifestsOf(configMap("whole", "kept: new"), configMap("part", "")))
	assert.Equal(t, "kept: new", f.data("whole"))
	assert.Equal(t, "theirs: old", f.data("part"))

	err := f.tryDeploy(t.Context(), manifestsOf(configMap("part", "theirs: new")))
	require.ErrorContains(t, err, "to adopt it, label it")
}

func TestASecretKeepsTheKeysThatNoFileHad(t *testing.T) {
	f := newDeployFixture(t)
	f.ns.Kubectl("", "create", "secret", "generic", "a", "--from-literal=only-copy=hunter22")
	secret := fmt.Sprintf(inSecret, "a", "stringData: {added: first}")
	f.label([]string{secret})
	f.deploy(manifestsOf(secret))
	assert.Contains(t, f.get(manifests.KindSecret, "a").Object["data"], "only-copy")
}

func TestAMisspelledFieldIsRefusedAlsoBesideADuplicateKey(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(manifestsOf(fmt.Sprintf(inContainer, "old", "")))
	for _, name := range []string{"old", "new"} {
		for _, fields := range []string{"tyy: true", "tyy: true, env: [{name: A}, {name: A}]"} {
			err := f.tryDeploy(t.Context(), manifestsOf(fmt.Sprintf(inContainer, name, fields)))
			assert.ErrorContains(t, err, "tyy")
		}
	}
}

func TestADecryptedValueIsInNoMessage(t *testing.T) {
	f := newDeployFixture(t)
	decrypted := func(_ *testing.T, _ *kubetest.Namespace, content *manifests.Content) {
		content.Decrypted = []string{"Hunter 22", "a", "A!"}
	}
	for _, value := range []string{"Hunter 22", "A!"} {
		err := f.tryDeploy(t.Context(), decrypted, manifestsOf(fmt.Sprintf(inMetadata, "m", "labels: {k: "+value+"}")))
		require.ErrorContains(t, err, "a valid label must be")
		assert.NotContains(t, err.Error(), value)
	}
}
