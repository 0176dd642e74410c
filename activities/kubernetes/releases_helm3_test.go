package kubernetes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/yaml"
)

func TestReleasesThatHelm3MadeAreUpgradedRolledBackAndUninstalled(t *testing.T) {
	f := newDeployFixture(t)
	f.restore("testdata/helm3.yaml", "helm3")
	unchanged := []specPart{helm3Shop("second"), helm3Other()}
	f.inventory = contentOf(t, f.ns, unchanged).Inventory([]byte("key"))
	f.deploy(unchanged...)
	assert.Empty(t, f.report.Results, "a new Slipway upgrades nothing by itself")

	f.deploy(helm3Other(), release("shop",
		configMap("settings", "revision: third"),
		deploymentWith(`{name: KEPT, value: a}`),
		serviceWith(`{name: dns, port: 53}`),
	))
	assert.Contains(t, f.results(), "upgraded release helm3/shop: test 1.0.0, revision 3")
	assert.Equal(t, "revision: third", f.data("settings"))
	assert.Equal(t, "KEPT=a", f.env())
	assert.Equal(t, "53/TCP", f.ports())
	assert.Nil(t, f.find("ConfigMap", "dropped"))

	rollback := action.NewRollback(f.helmCommand())
	rollback.Version = 1
	rollback.WaitStrategy = kube.HookOnlyStrategy
	require.NoError(t, rollback.Run("shop"))
	assert.Equal(t, "revision: first, stale: x", f.data("settings"))
	assert.Equal(t, "KEPT=a STALE=b", f.env())
	f.deploy(unchanged...)
	assert.Equal(t, "revision: second, stale: x", f.data("settings"))

	f.deploy()
	assert.Nil(t, f.find("ConfigMap", "other"))
	assert.Nil(t, f.find("Deployment.apps", "web"))
	assert.Nil(t, f.find("Secret", "sh.helm.release.v1.other.v1"))
	f.get("ConfigMap", "erased")
}

// restore moves the fixture to a namespace, and creates a file's objects there with their managed fields.
func (f *deployFixture) restore(file, namespace string) {
	f.t.Helper()
	f.ns.Name = namespace
	f.ns.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: @NS@}}")
	content, err := os.ReadFile(file)
	require.NoError(f.t, err)

	for _, document := range strings.Split(string(content), "\n---\n")[1:] {
		var object unstructured.Unstructured
		require.NoError(f.t, yaml.Unmarshal([]byte(document), &object))
		// A create would record its own manager for every field.
		patch, err := json.Marshal(metav1.PartialObjectMetadata{
			ObjectMeta: metav1.ObjectMeta{ManagedFields: object.GetManagedFields()},
		})
		require.NoError(f.t, err)
		object.SetResourceVersion("")

		resource := f.resource(object.GroupVersionKind().GroupKind().String())
		_, err = resource.Create(f.t.Context(), &object, metav1.CreateOptions{})
		require.NoError(f.t, err)
		_, err = resource.Patch(f.t.Context(), object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(f.t, err)
	}
}

// helmCommand returns what the helm command would work with in the fixture's namespace.
func (f *deployFixture) helmCommand() *action.Configuration {
	f.t.Helper()
	dir := f.t.TempDir()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = new(filepath.Join(dir, "kubeconfig"))
	flags.CacheDir = &dir
	flags.Namespace = &f.ns.Name
	require.NoError(f.t, os.WriteFile(*flags.KubeConfig, []byte(f.ns.Kubeconfig(f.ns.Address, f.ns.AdminToken)), 0o600))

	config := action.NewConfiguration()
	require.NoError(f.t, config.Init(flags, f.ns.Name, "secret"))
	return config
}

// helm3Shop returns the chart of a stored revision of the release shop, which is "first" or "second".
func helm3Shop(revision string) specPart {
	return release("shop",
		configMap("settings", "revision: "+revision+", stale: x"),
		configMap("dropped", ""),
		deploymentWith(`{name: KEPT, value: a}, {name: STALE, value: b}`),
		serviceWith(`{name: dns, port: 53}, {name: stale, port: 80}`),
	)
}

func helm3Other() specPart {
	return release("other", configMap("other", "by: other"), hook("erased", "pre-delete", "before-hook-creation"))
}
