package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// noteCRD returns a CRD whose objects have the given string fields in their spec. An annotation names the last.
func noteCRD(fields ...string) string {
	properties := strings.Join(fields, ": {type: string}, ") + ": {type: string}"
	schema := "properties: {spec: {type: object, properties: {" + properties + "}}}"
	annotated := "metadata: {annotations: {newest: " + fields[len(fields)-1] + "}, "
	replacer := strings.NewReplacer("x-kubernetes-preserve-unknown-fields: true", schema, "metadata: {", annotated)
	return replacer.Replace(crd)
}

func noteWith(fields string) string {
	return "apiVersion: @NS@.test/v1\nkind: Note\nmetadata: {name: one}\nspec: {" + fields + "}"
}

func (f *deployFixture) noteSpec() string {
	f.t.Helper()
	encoded, err := json.Marshal(f.get("Note.@NS@.test", "one").Object["spec"])
	require.NoError(f.t, err)
	return string(encoded)
}

func TestAnUpgradeCreatesTheCRDsOfEnabledSubchartsAndDeletesNone(t *testing.T) {
	f := newDeployFixture(t)
	shop := func(values string, objects ...string) specPart {
		return release("shop", objects...).
			withFile("Chart.yaml", "dependencies: [{name: notes, version: 1.0.0, condition: notes.enabled}]").
			withFile("values.yaml", values).
			withFile("charts/notes/Chart.yaml", "{apiVersion: v2, name: notes, version: 1.0.0}").
			withFile("charts/notes/crds/empty.yaml", "# Nothing is here.").
			withFile("charts/notes/crds/note.yaml", crd)
	}
	f.deploy(shop("notes: {enabled: false}"))
	assert.Nil(t, f.find(manifests.KindCRD, "notes.@NS@.test"))

	enabled := shop("notes: {enabled: true}", noteWith("text: a"))
	f.deploy(enabled)
	assert.Contains(t, f.results(), expand(f.ns, "created "+manifests.KindCRD+" notes.@NS@.test"))
	assert.JSONEq(t, `{"text": "a"}`, f.noteSpec())

	f.deploy(release("shop"))
	f.deploy()
	f.get(manifests.KindCRD, "notes.@NS@.test")
}

func TestAChartIsRenderedAsIfItsNewCRDsExisted(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("moved", "")), release("b"))
	uid := f.get("ConfigMap", "moved").GetUID()

	// The first release drops the ConfigMap, so the second is rendered before its CRD is created.
	const asksForNotes = `{{ if and (.Capabilities.APIVersions.Has "@NS@.test/v1/Note")
  (not (lookup "@NS@.test/v1" "Note" "@NS@" "one")) }}`
	second := release("b", asksForNotes, configMap("moved", ""), noteWith(""), "{{ end }}")
	f.deploy(release("a"), second.withFile("crds/note.yaml", crd))
	assert.Equal(t, uid, f.get("ConfigMap", "moved").GetUID())
	f.get("Note.@NS@.test", "one")
}

func TestTheLimitsHoldForATemplateThatNeedsANewCRD(t *testing.T) {
	f := newDeployFixture(t)
	const tooLarge = `{{ if .Capabilities.APIVersions.Has "@NS@.test/v1" }}{{ repeat 9000000000 "x" }}{{ end }}`
	err := f.tryDeploy(t.Context(), release("a", tooLarge).withFile("crds/note.yaml", crd))
	assert.ErrorContains(t, err, "stopped at the limit of 1 GiB")
}

func TestACRDIsExtendedButNeverReduced(t *testing.T) {
	f := newDeployFixture(t)
	deploy := func(spec string, fields ...string) {
		f.deploy(release("a", noteWith(spec)).withFile("crds/note.yaml", noteCRD(fields...)))
	}
	deploy("text: a", "text")
	deploy("text: a, title: b", "text", "title")
	assert.JSONEq(t, `{"text": "a", "title": "b"}`, f.noteSpec())
	assert.Equal(t, "title", f.get(manifests.KindCRD, "notes.@NS@.test").GetAnnotations()["newest"])

	deploy("text: a, title: b", "text", "author")
	assert.Contains(t, f.results(), `the chart adds to it, but also removes the field v1.spec.title`)
	assert.JSONEq(t, `{"text": "a", "title": "b"}`, f.noteSpec())

	f.ns.Apply(noteCRD("text", "title", "theirs"))
	deploy("text: a", "text", "title", "theirs", "author")
	assert.Contains(t, f.results(), "it is managed by test")
}

func TestACRDIsLoosenedByANewerChartButNotByAnOlderOne(t *testing.T) {
	f := newDeployFixture(t)
	notes := func(name, version, required string, objects ...string) specPart {
		definition := strings.Replace(noteCRD("text", "title"), "{spec: {", "{spec: {required: ["+required+"], ", 1)
		return release(name, objects...).withFile("Chart.yaml", "version: "+version).withFile("crds/note.yaml", definition)
	}
	f.deploy(notes("a", "2.0.0", "text, title"))
	// The helm command would not have named the chart.
	f.editByHand(manifests.KindCRD, "notes.@NS@.test", `{"metadata": {"annotations": {"slipway/chart": null}}}`)

	newer := notes("a", "3.0.0", "text", noteWith("text: a"))
	f.deploy(newer)
	assert.JSONEq(t, `{"text": "a"}`, f.noteSpec())

	loosened := f.get(manifests.KindCRD, "notes.@NS@.test")
	f.deploy(newer, notes("b", "1.0.0", ""))
	assert.Equal(t, loosened.Object["spec"], f.get(manifests.KindCRD, "notes.@NS@.test").Object["spec"])
	assert.NotContains(t, f.results(), manifests.KindCRD)
}

func TestACRDThatIsNotAcceptedIsNamed(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(chartWith("a", "crds", crd))
	err := f.tryDeploy(t.Context(), chartWith("a", "crds", crd, strings.ReplaceAll(crd, "notes", "memos")))
	assert.ErrorContains(t, err, expand(f.ns, "memos.@NS@.test is not established"))
	assert.ErrorContains(t, err, "already in use")
}
