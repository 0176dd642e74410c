package kubernetes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValuesAreCheckedAgainstTheSchemaAndWhatItRefersTo(t *testing.T) {
	f := newDeployFixture(t)
	const integer = `{"type": "integer"}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, integer)
	}))
	defer server.Close()

	for _, replicas := range []string{integer, `{"$ref": "` + server.URL + `/replicas.json"}`} {
		shop := release("a").withFile("values.schema.json", `{"properties": {"replicas": `+replicas+`}}`)
		err := f.tryDeploy(t.Context(), shop.withValues(`{"replicas": "many"}`))
		assert.ErrorContains(t, err, "'/replicas': got string, want integer")
		f.deploy(shop.withValues(`{"replicas": 10000000}`))
	}
}

func TestAChartKeepsWhatItLooksUp(t *testing.T) {
	f := newDeployFixture(t)
	shop := release("a", `{{ $live := lookup "v1" "ConfigMap" .Release.Namespace "settings" }}`,
		configMap("settings", `born: r{{ dig "data" "born" (print .Release.Revision) $live | trimPrefix "r" }}`))
	f.deploy(shop)
	f.deploy(shop.withValues(`{"changed": true}`))
	assert.Contains(t, f.results(), "revision 2")
	assert.Equal(t, "born: r1", f.data("settings"))
}

func TestNullsAndLargeNumbersReachAChartAsFromAValuesFile(t *testing.T) {
	f := newDeployFixture(t)
	const defaults = "limits: {cpu: 1, memory: 2}"
	template := func(name string) string { return configMap(name, "limits: {{ toJson .Values.limits | quote }}") }
	f.deploy(release("a", template("parent")).
		withFile("values.yaml", defaults).
		withFile("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}").
		withFile("charts/db/values.yaml", defaults).
		withFile("charts/db/templates/all.yaml", template("db")).
		withValues(`{"limits": {"cpu": null, "memory": 17179869184}, "db": {"limits": {"cpu": null}}}`))
	assert.Equal(t, `limits: {"memory": 17179869184}`, f.data("parent"))
	assert.Equal(t, `limits: {"memory": 2}`, f.data("db"))
}
