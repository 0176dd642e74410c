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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/testsuite/kubetest"
)

const (
	claim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	namespace  = "apiVersion: v1\nkind: Namespace\nmetadata: {name: @NS@-more}"
	definition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.@NS@.test}
spec: {group: @NS@.test, scope: Namespaced, names: {kind: Note, plural: notes}, versions: [
  {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`
	// broken renders, and the API refuses it. Helm comes to it after the ConfigMaps.
	broken = "apiVersion: v1\nkind: Service\nmetadata: {name: broken}\nspec: {ports: [{port: 70000}]}"
)

func hook(name, event, policy string) string {
	annotations := fmt.Sprintf(", annotations: {helm.sh/hook: %q, helm.sh/hook-delete-policy: %s}}", event, policy)
	return strings.Replace(configMap(name, ""), "}", annotations, 1)
}

func TestDelivery(t *testing.T) {
	var shared kubetest.Shared
	plane := shared.Reserve(t)()
	run := func(name string, test func(*world)) {
		t.Run(name, func(t *testing.T) { test(newWorld(t, plane)) })
	}
	for _, m := range moves() {
		run(m.name, m.keepsTheObjects)
		run(m.name+", failed and reverted", m.isUndoneByARevert)
	}
	run("a custom object moves", movesACustomObject)
	run("what contains wanted objects stays", keepsContainers)
	run("a definition moves to a chart's crds", movesADefinitionToCRDs)
	run("an upgrade deletes no data", upgradeDeletesNoData)
	run("a release that the plan does not list deletes nothing", unlistedReleaseDeletesNothing)
	run("an object has one holder", refusesTwoHolders)
	run("manifests add to a chart's object", manifestsAddToAChart)
	run("a chart that does not render stops a deletion", unknownStopsADeletion)
	run("a runaway chart fails its release", runawayFailsItsRelease)
	run("a deleted object of a release comes back", restoresADeletedObject)
	run("delete hooks", deleteHooksRunUnlessObjectsMove)
	run("a hook's claim stays", keepsTheDataOfHooks)
	run("a worker loses its work", recoversFromALossAtEveryWrite)
}

// move is a way for objects to go from one place in a spec to another.
type move struct {
	name          string
	before, after func(objects ...string) []part
}

func moves() []move {
	only := func(name string) func(...string) []part {
		return func(objects ...string) []part { return []part{release(name, objects...)} }
	}
	plain := func(objects ...string) []part { return []part{manifestsOf(objects...)} }
	first := func(objects ...string) []part { return []part{release("a", objects...), release("b")} }
	second := func(objects ...string) []part { return []part{release("a"), release("b", objects...)} }
	beside := func(objects ...string) []part { return []part{manifestsOf(objects...), release("a")} }
	return []move{
		{"manifests replace a release", only("a"), plain},
		{"a release replaces manifests", plain, only("a")},
		{"a release is renamed", only("a"), only("b")},
		{"manifests take from a release", only("a"), beside},
		{"a release takes from manifests", beside, only("a")},
		{"a later release takes", first, second},
		{"an earlier release takes", second, first},
	}
}

func (m move) keepsTheObjects(w *world) {
	w.deliver(m.before(claim, configMap("moved", "kept: old, stale: x"), configMap("dropped", ""))...)
	claimUID, mapUID := w.get("PersistentVolumeClaim", "data").GetUID(), w.get("ConfigMap", "moved").GetUID()

	after := m.after(claim, configMap("moved", "kept: new, more: x"))
	w.deliver(after...)
	assert.Equal(w.t, claimUID, w.get("PersistentVolumeClaim", "data").GetUID())
	assert.Equal(w.t, mapUID, w.get("ConfigMap", "moved").GetUID())
	assert.Equal(w.t, "kept: new, more: x", w.data("moved"))
	assert.Nil(w.t, w.find("ConfigMap", "dropped"))
	w.deliver(after...)
	assert.Empty(w.t, w.report.Results)

	w.deliver(m.after(claim, configMap("moved", "kept: newer"))...)
	assert.Equal(w.t, "kept: newer", w.data("moved"), "the new holder changes and removes fields")
	w.deliver()
	assert.Nil(w.t, w.find("ConfigMap", "moved"), "the new holder deletes it")
	assert.Nil(w.t, w.find("PersistentVolumeClaim", "data"))
}

func (m move) isUndoneByARevert(w *world) {
	before := m.before(configMap("moved", "kept: old"))
	w.deliver(before...)
	uid := w.get("ConfigMap", "moved").GetUID()
	require.ErrorContains(w.t, w.try(w.t.Context(), m.after(configMap("moved", "kept: new, more: x"), broken)...), "70000")
	w.deliver(before...)
	assert.Equal(w.t, uid, w.get("ConfigMap", "moved").GetUID())
	assert.Equal(w.t, "kept: old", w.data("moved"))
}

// Helm by itself leaves the fields of a custom object alone when it adopts one.
func movesACustomObject(w *world) {
	w.ns.Define(w.ns.Name+".test", "v1", "Note")
	w.ns.Apply("{apiVersion: @NS@.test/v1, kind: Note, metadata: {name: served}}")
	note := func(key string) string {
		return "apiVersion: @NS@.test/v1\nkind: Note\nmetadata: {name: one}\nspec: {" + key + ": x}"
	}
	w.deliver(release("a"), manifestsOf(note("first")))
	w.deliver(release("a", note("second")))
	assert.Equal(w.t, map[string]any{"second": "x"}, w.get("Note.@NS@.test", "one").Object["spec"])
	w.deliver(release("b", note("third")))
	assert.Equal(w.t, map[string]any{"third": "x"}, w.get("Note.@NS@.test", "one").Object["spec"])
}

func keepsContainers(w *world) {
	const note = "apiVersion: @NS@.test/v1\nkind: Note\nmetadata: {name: one, namespace: @NS@-more}"
	stay := func() {
		w.t.Helper()
		w.get("Namespace", "@NS@-more")
		w.get(manifests.KindCRD, "notes.@NS@.test")
	}
	w.deliver(manifestsOf(namespace, definition, note))
	w.deliver(release("base", namespace, definition), release("app", note))
	w.deliver(release("app", note))
	stay()
	assert.Contains(w.t, fmt.Sprint(w.report.Results), "deleting it would delete Note."+w.ns.Name)

	w.ns.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: @NS@-more, labels: {slipway/uid: @NS@}}}`,
		strings.Replace(definition, "test}", "test, labels: {slipway/uid: @NS@}}", 1))
	w.deliver(manifestsOf(namespace, definition), release("app", note))
	w.deliver(release("app", note))
	stay()
}

func movesADefinitionToCRDs(w *world) {
	w.deliver(manifestsOf(definition))
	w.deliver(chartWith("a", "crds", definition))
	w.get(manifests.KindCRD, "notes.@NS@.test")
}

func upgradeDeletesNoData(w *world) {
	w.deliver(release("a", claim, namespace, configMap("dropped", "")))
	w.deliver(release("a"))
	w.get("Namespace", "@NS@-more")
	uid := w.get("PersistentVolumeClaim", "data").GetUID()
	assert.Nil(w.t, w.find("ConfigMap", "dropped"))
	assert.Contains(w.t, fmt.Sprint(w.report.Results), "kubectl -n "+w.ns.Name+" delete PersistentVolumeClaim data")

	w.deliver(release("a"), release("b", claim))
	assert.Equal(w.t, uid, w.get("PersistentVolumeClaim", "data").GetUID(), "a later apply can still move it")
}

func unlistedReleaseDeletesNothing(w *world) {
	w.deliver(release("a", configMap("unknown", "")))
	w.inventory = nil
	w.deliver(release("a"))
	w.get("ConfigMap", "unknown")
}

func refusesTwoHolders(w *world) {
	w.ns.Apply(configMap("theirs", "by: them"))
	one, two := configMap("one", "by: a"), configMap("two", "by: manifests")
	for object, want := range map[string]string{
		configMap("one", "by: b"):    "is also in release " + w.ns.Name + "/a",
		configMap("two", "by: b"):    "is also in kubernetes.manifests",
		configMap("theirs", "by: b"): "is left alone",
	} {
		require.ErrorContains(w.t, w.try(w.t.Context(), manifestsOf(two), release("a", one), release("b", object)), want)
	}
	w.deliver(manifestsOf(two), release("a", one))
	assert.Equal(w.t, []string{"by: a", "by: manifests", "by: them"}, []string{w.data("one"), w.data("two"), w.data("theirs")})
}

func manifestsAddToAChart(w *world) {
	chart, added := configMap("shared", "chart: x"), manifestsOf(configMap("shared", "added: x"))
	w.deliver(release("a", chart))
	for _, name := range []string{"a", "renamed", "renamed"} {
		w.deliver(added, release(name, chart))
		assert.Equal(w.t, "added: x, chart: x", w.data("shared"))
	}
	w.deliver(release("renamed", chart))
	w.get("ConfigMap", "shared")
}

func unknownStopsADeletion(w *world) {
	w.deliver(release("a", configMap("moved", "")))
	err := w.try(w.t.Context(), release("a"), release("b", configMap("moved", ""), `{{ fail "a typo" }}`))
	require.ErrorContains(w.t, err, "cannot tell whether release "+w.ns.Name+"/b has ConfigMap")
	require.ErrorContains(w.t, err, "a typo")
	w.get("ConfigMap", "moved")
}

func deleteHooksRunUnlessObjectsMove(w *world) {
	objects := []string{claim, hook("erased", "pre-delete", "before-hook-creation")}
	w.deliver(release("a", objects...))
	w.deliver(release("b", objects...))
	assert.Nil(w.t, w.find("ConfigMap", "erased"))
	w.deliver()
	w.get("ConfigMap", "erased")
}

func keepsTheDataOfHooks(w *world) {
	hooked := strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/hook: pre-install}", 1)
	w.deliver(release("a", hooked))
	uid := w.get("PersistentVolumeClaim", "data").GetUID()
	w.deliver(release("renamed", hooked))
	assert.Equal(w.t, uid, w.get("PersistentVolumeClaim", "data").GetUID())
}

// Each round makes an install that moves an object in, an upgrade and an uninstall, and is cut off one write later.
func recoversFromALossAtEveryWrite(w *world) {
	spec := func(round int) []part {
		value, hooked := fmt.Sprintf("round: r%d", round), hook("temporary", "pre-install,pre-upgrade", "hook-succeeded")
		return []part{
			release(fmt.Sprintf("renamed-%d", round), configMap("moved", value)),
			release("upgraded", configMap("stays", value), hooked),
		}
	}
	versions := func() (all []string) {
		for _, resource := range []string{"configmaps", "secrets"} {
			list, err := w.ns.API.CoreV1().RESTClient().Get().Namespace(w.ns.Name).Resource(resource).DoRaw(w.t.Context())
			require.NoError(w.t, err)
			_, items, _ := strings.Cut(string(list), `"items"`)
			all = append(all, items)
		}
		return all
	}
	w.deliver(spec(0)...)
	uid := w.get("ConfigMap", "moved").GetUID()
	for round, lost := 1, true; lost; round++ {
		var writes atomic.Int64
		var atTheLoss []string
		ctx := fence.WithCheck(w.t.Context(), func(context.Context) error {
			write := int(writes.Add(1))
			if write == round {
				atTheLoss = versions()
			}
			if write >= round {
				return errors.New("lost")
			}
			return nil
		})
		_ = w.try(ctx, spec(round)...) // Helm passes over some writes that fail.
		lost = atTheLoss != nil
		if lost {
			require.Equal(w.t, atTheLoss, versions(), "something was written after write %d was refused", round)
		} else {
			require.Greater(w.t, round, 10, "Helm's writes are not checked")
		}
		w.deliver(spec(round)...)
		want := fmt.Sprintf("round: r%d", round)
		require.Equal(w.t, []string{want, want}, []string{w.data("moved"), w.data("stays")})
		require.Equal(w.t, uid, w.get("ConfigMap", "moved").GetUID())
	}
}

func runawayFailsItsRelease(w *world) {
	const stopped = "the template test/templates/all.yaml was stopped at the limit of 1 GiB of memory"
	runaway := release("bad", `{{ if and (lookup "v1" "ConfigMap" "@NS@" "a") (.Capabilities.APIVersions.Has "apps/v1") }}
{{ repeat 9000000000 "x" }}{{ end }}`)
	w.deliver(release("good", configMap("a", "")))
	err := w.try(w.t.Context(), release("good", configMap("a", "")), runaway)
	require.ErrorContains(w.t, err, "bad: "+stopped)

	// The chart is also rendered to learn whether it wants an object that another drops.
	err = w.try(w.t.Context(), release("good", configMap("b", "")), runaway)
	require.ErrorContains(w.t, err, stopped)
	w.get("ConfigMap", "a")
}

func restoresADeletedObject(w *world) {
	chart := release("a", configMap("settings", "kept: old"))
	w.deliver(chart)
	objects, err := w.link.Objects(w.t.Context())
	require.NoError(w.t, err)
	configMaps, err := objects.Of(w.t.Context(), w.get("ConfigMap", "settings").GroupVersionKind(), w.ns.Name)
	require.NoError(w.t, err)
	require.NoError(w.t, configMaps.Delete(w.t.Context(), "settings", metav1.DeleteOptions{}))

	w.deliver(chart)
	assert.Equal(w.t, "kept: old", w.data("settings"))
	require.Len(w.t, w.report.Results, 1)
	assert.Contains(w.t, w.report.Results[0].Detail, "was missing")
	w.deliver(chart)
	assert.Empty(w.t, w.report.Results)
}
