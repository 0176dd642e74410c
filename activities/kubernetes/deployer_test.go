package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	claim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: @NS@-more}"
	crd       = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.@NS@.test}
spec: {group: @NS@.test, scope: Namespaced, names: {kind: Note, plural: notes}, versions: [
  {name: v1, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`
	// broken renders, but the API refuses it. Helm creates it after the ConfigMaps.
	broken = "apiVersion: v1\nkind: Service\nmetadata: {name: broken}\nspec: {ports: [{port: 70000}]}"
)

func hook(name, event, policy string) string {
	annotations := fmt.Sprintf(", annotations: {helm.sh/hook: %q, helm.sh/hook-delete-policy: %s}}", event, policy)
	return strings.Replace(configMap(name, ""), "}", annotations, 1)
}

// move is a way for objects to go from one place in a spec to another.
type move struct {
	name          string
	before, after func(objects ...string) []specPart
	// isVariant is true if another move has the same kinds of source and destination. It is left out under -short.
	isVariant bool
}

func moves() []move {
	only := func(name string) func(...string) []specPart {
		return func(objects ...string) []specPart { return []specPart{release(name, objects...)} }
	}
	plain := func(objects ...string) []specPart { return []specPart{manifestsOf(objects...)} }
	first := func(objects ...string) []specPart { return []specPart{release("a", objects...), release("b")} }
	second := func(objects ...string) []specPart { return []specPart{release("a"), release("b", objects...)} }
	beside := func(objects ...string) []specPart { return []specPart{manifestsOf(objects...), release("a")} }
	return []move{
		{"manifests replace a release", only("a"), plain, true},
		{"a release replaces manifests", plain, only("a"), true},
		{"a release is renamed", only("a"), only("b"), false},
		{"manifests take from a release", only("a"), beside, false},
		{"a release takes from manifests", beside, only("a"), false},
		{"a later release takes", first, second, true},
		{"an earlier release takes", second, first, false},
	}
}

func TestObjectsMoveWithoutBeingRecreated(t *testing.T) {
	controlPlane(t)
	for _, m := range moves() {
		if m.isVariant && testing.Short() {
			continue
		}
		t.Run(m.name, m.keepsTheObjects)
		t.Run(m.name+", which fails and is reverted", m.isUndoneByARevert)
	}
}

func (m move) keepsTheObjects(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(m.before(claim, configMap("moved", "kept: old, stale: x"), configMap("dropped", ""))...)
	claimUID := f.get("PersistentVolumeClaim", "data").GetUID()
	mapUID := f.get("ConfigMap", "moved").GetUID()

	after := m.after(claim, configMap("moved", "kept: new, more: x"))
	f.deploy(after...)
	assert.Equal(t, claimUID, f.get("PersistentVolumeClaim", "data").GetUID())
	assert.Equal(t, mapUID, f.get("ConfigMap", "moved").GetUID())
	assert.Equal(t, "kept: new, more: x", f.data("moved"))
	assert.Nil(t, f.find("ConfigMap", "dropped"))
	f.deploy(after...)
	assert.Empty(t, f.report.Results)

	f.deploy(m.after(claim, configMap("moved", "kept: newer"))...)
	assert.Equal(t, "kept: newer", f.data("moved"), "the new holder changes and removes fields")
	f.deploy()
	assert.Nil(t, f.find("ConfigMap", "moved"), "the new holder deletes it")
	assert.Nil(t, f.find("PersistentVolumeClaim", "data"))
}

func (m move) isUndoneByARevert(t *testing.T) {
	f := newDeployFixture(t)
	before := m.before(configMap("moved", "kept: old"))
	f.deploy(before...)
	uid := f.get("ConfigMap", "moved").GetUID()

	err := f.tryDeploy(t.Context(), m.after(configMap("moved", "kept: new, more: x"), broken)...)
	require.ErrorContains(t, err, "70000")

	f.deploy(before...)
	assert.Equal(t, uid, f.get("ConfigMap", "moved").GetUID())
	assert.Equal(t, "kept: old", f.data("moved"))
}

// By itself, Helm leaves the fields of a custom object alone when it adopts one.
func TestACustomObjectMoves(t *testing.T) {
	f := newDeployFixture(t)
	f.ns.DefineCRD(f.ns.Name+".test", "v1", "Note")
	f.ns.Apply("{apiVersion: @NS@.test/v1, kind: Note, metadata: {name: served}}")
	note := func(key string) string {
		return "apiVersion: @NS@.test/v1\nkind: Note\nmetadata: {name: one}\nspec: {" + key + ": x}"
	}
	f.deploy(release("a"), manifestsOf(note("first")))
	f.deploy(release("a", note("second")))
	assert.Equal(t, map[string]any{"second": "x"}, f.get("Note.@NS@.test", "one").Object["spec"])
	f.deploy(release("b", note("third")))
	assert.Equal(t, map[string]any{"third": "x"}, f.get("Note.@NS@.test", "one").Object["spec"])
}

func TestANamespaceOrCRDWithWantedObjectsStays(t *testing.T) {
	f := newDeployFixture(t)
	const note = "apiVersion: @NS@.test/v1\nkind: Note\nmetadata: {name: one, namespace: @NS@-more}"
	stay := func() {
		t.Helper()
		f.get("Namespace", "@NS@-more")
		f.get(manifests.KindCRD, "notes.@NS@.test")
	}
	f.deploy(manifestsOf(namespace, crd, note))
	f.deploy(release("base", namespace, crd), release("app", note))
	f.deploy(release("app", note))
	stay()
	assert.Contains(t, f.results(), "deleting it would delete Note."+f.ns.Name)

	f.ns.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: @NS@-more, labels: {slipway/uid: @NS@}}}`,
		strings.Replace(crd, "test}", "test, labels: {slipway/uid: @NS@}}", 1))
	f.deploy(manifestsOf(namespace, crd), release("app", note))
	f.deploy(release("app", note))
	stay()
}

func TestACRDMovesIntoAChartsCRDsFolder(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(manifestsOf(crd))
	f.deploy(chartWith("a", "crds", crd))
	f.get(manifests.KindCRD, "notes.@NS@.test")
}

func TestAnUpgradeDeletesNoData(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", claim, namespace, configMap("dropped", "")))
	f.deploy(release("a"))
	f.get("Namespace", "@NS@-more")
	uid := f.get("PersistentVolumeClaim", "data").GetUID()
	assert.Nil(t, f.find("ConfigMap", "dropped"))
	assert.Contains(t, f.results(), "kubectl -n "+f.ns.Name+" delete PersistentVolumeClaim data")

	f.deploy(release("a"), release("b", claim))
	assert.Equal(t, uid, f.get("PersistentVolumeClaim", "data").GetUID(), "a later apply can still move it")
}

func TestAnUpgradeThatThePlanDoesNotListDeletesNothing(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("unknown", "")))
	f.inventory = nil
	f.deploy(release("a"))
	f.get("ConfigMap", "unknown")
}

func TestAnObjectHasOnlyOneHolder(t *testing.T) {
	f := newDeployFixture(t)
	f.ns.Apply(configMap("theirs", "by: them"))
	one := configMap("one", "by: a")
	two := configMap("two", "by: manifests")
	for object, want := range map[string]string{
		configMap("one", "by: b"):    "is also in release " + f.ns.Name + "/a",
		configMap("two", "by: b"):    "is also in kubernetes.manifests",
		configMap("theirs", "by: b"): "is left alone",
	} {
		err := f.tryDeploy(t.Context(), manifestsOf(two), release("a", one), release("b", object))
		require.ErrorContains(t, err, want)
	}
	f.deploy(manifestsOf(two), release("a", one))
	assert.Equal(t, "by: a", f.data("one"))
	assert.Equal(t, "by: manifests", f.data("two"))
	assert.Equal(t, "by: them", f.data("theirs"))
}

func TestManifestsAddFieldsToAChartsObject(t *testing.T) {
	f := newDeployFixture(t)
	chart := configMap("shared", "chart: x")
	added := manifestsOf(configMap("shared", "added: x"))
	f.deploy(release("a", chart))
	for _, name := range []string{"a", "renamed", "renamed"} {
		f.deploy(added, release(name, chart))
		assert.Equal(t, "added: x, chart: x", f.data("shared"))
	}
	f.deploy(release("renamed", chart))
	f.get("ConfigMap", "shared")
}

func TestAChartThatDoesNotRenderStopsADeletion(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("moved", "")))
	err := f.tryDeploy(t.Context(), release("a"), release("b", configMap("moved", ""), `{{ fail "a typo" }}`))
	require.ErrorContains(t, err, "cannot tell whether release "+f.ns.Name+"/b has ConfigMap")
	require.ErrorContains(t, err, "a typo")
	f.get("ConfigMap", "moved")
}

func TestDeleteHooksRunUnlessObjectsMove(t *testing.T) {
	f := newDeployFixture(t)
	objects := []string{claim, hook("erased", "pre-delete", "before-hook-creation")}
	f.deploy(release("a", objects...))
	f.deploy(release("b", objects...))
	assert.Nil(t, f.find("ConfigMap", "erased"))
	f.deploy()
	f.get("ConfigMap", "erased")
}

func TestAHooksClaimIsNotRecreated(t *testing.T) {
	f := newDeployFixture(t)
	hooked := strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/hook: pre-install}", 1)
	f.deploy(release("a", hooked))
	uid := f.get("PersistentVolumeClaim", "data").GetUID()
	f.deploy(release("renamed", hooked))
	assert.Equal(t, uid, f.get("PersistentVolumeClaim", "data").GetUID())
}

// Each round makes an install that moves an object in, an upgrade and an uninstall, and is fenced at a later write.
// Under -short, only every fifth write is tried.
func TestADeploymentRecoversFromBeingFencedAtAnyWrite(t *testing.T) {
	f := newDeployFixture(t)
	spec := func(round int) []specPart {
		value := fmt.Sprintf("round: r%d", round)
		hooked := hook("temporary", "pre-install,pre-upgrade", "hook-succeeded")
		return []specPart{
			release(fmt.Sprintf("renamed-%d", round), configMap("moved", value)),
			release("upgraded", configMap("stays", value), hooked),
		}
	}
	versions := func() (all []string) {
		for _, resource := range []string{"configmaps", "secrets"} {
			list, err := f.ns.API.CoreV1().RESTClient().Get().Namespace(f.ns.Name).Resource(resource).DoRaw(t.Context())
			require.NoError(t, err)
			_, items, _ := strings.Cut(string(list), `"items"`)
			all = append(all, items)
		}
		return all
	}
	f.deploy(spec(0)...)
	uid := f.get("ConfigMap", "moved").GetUID()
	step := 1
	if testing.Short() {
		step = 5
	}
	for round, wasFenced := 1, true; wasFenced; round += step {
		var writes atomic.Int64
		var whenFenced []string
		ctx := fence.WithCheck(t.Context(), func(context.Context) error {
			write := int(writes.Add(1))
			if write == round {
				whenFenced = versions()
			}
			if write >= round {
				return errors.New("fenced")
			}
			return nil
		})
		_ = f.tryDeploy(ctx, spec(round)...) // Helm ignores the failure of some writes.
		wasFenced = whenFenced != nil
		if wasFenced {
			require.Equal(t, whenFenced, versions(), "something was written after write %d was refused", round)
		} else {
			require.Greater(t, round, 10, "Helm's writes are not checked")
		}
		f.deploy(spec(round)...)
		want := fmt.Sprintf("round: r%d", round)
		require.Equal(t, []string{want, want}, []string{f.data("moved"), f.data("stays")})
		require.Equal(t, uid, f.get("ConfigMap", "moved").GetUID())
	}
}

func TestAChartThatExceedsALimitFailsItsRelease(t *testing.T) {
	f := newDeployFixture(t)
	const stopped = "the template test/templates/all.yaml was stopped at the limit of 1 GiB of memory"
	tooLarge := release("bad", `
{{ if and (lookup "v1" "ConfigMap" "@NS@" "a") (.Capabilities.APIVersions.Has "apps/v1") }}
{{ repeat 9000000000 "x" }}{{ end }}`)
	f.deploy(release("good", configMap("a", "")))
	err := f.tryDeploy(t.Context(), release("good", configMap("a", "")), tooLarge)
	require.ErrorContains(t, err, "bad: "+stopped)

	// The chart is also rendered to learn whether it wants an object that another drops.
	err = f.tryDeploy(t.Context(), release("good", configMap("b", "")), tooLarge)
	require.ErrorContains(t, err, stopped)
	f.get("ConfigMap", "a")
}

func TestADeletedObjectOfAReleaseIsRestored(t *testing.T) {
	f := newDeployFixture(t)
	chart := release("a", configMap("settings", "kept: old"))
	f.deploy(chart)
	f.deleteByHand("ConfigMap", "settings")

	f.deploy(chart)
	assert.Equal(t, "kept: old", f.data("settings"))
	require.Len(t, f.report.Results, 1)
	assert.Contains(t, f.report.Results[0].Detail, "was missing")
	f.deploy(chart)
	assert.Empty(t, f.report.Results)
}

func TestAJobThatHasBeenCleanedUpDoesNotCauseAnUpgrade(t *testing.T) {
	f := newDeployFixture(t)
	chart := release("a", `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: fine}]}}}`)
	f.deploy(chart)
	f.deleteByHand("Job.batch", "migrate")

	f.deploy(chart)

	assert.Empty(t, f.report.Results)
	assert.Nil(t, f.find("Job.batch", "migrate"))
}
