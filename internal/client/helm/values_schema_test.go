package helm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// chartWithSchema gives the schema to the value db.size, which belongs to a dependency and is 1 by default.
func chartWithSchema(size string) chartSource {
	schema := `{"required": ["size"], "properties": {"size": ` + size + `}}`
	return chartSource{Files: []manifests.File{
		{Name: "Chart.yaml", Data: []byte(`{apiVersion: v2, name: shop, version: 1.0.0,
  dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}`)},
		{Name: "charts/db/Chart.yaml", Data: []byte("{apiVersion: v2, name: db, version: 1.0.0}")},
		{Name: "charts/db/values.yaml", Data: []byte("size: 1")},
		{Name: "charts/db/values.schema.json", Data: []byte(schema)},
	}}
}

func TestValuesAreCheckedWithTheDefaultsOfEachEnabledChart(t *testing.T) {
	source := chartWithSchema(`{"type": "integer", "maximum": 3}`)
	require.NoError(t, source.checkValues(jsonObject{}))
	require.NoError(t, source.checkValues(jsonObject{"db": jsonObject{"size": 4.0, "enabled": false}}))
	require.NoError(t, chartWithSchema(`{"$ref": "urn:shop:size"}`).checkValues(jsonObject{}))

	err := source.checkValues(jsonObject{"db": jsonObject{"size": 4.0}})
	require.ErrorContains(t, err, "the schema of db")
	assert.ErrorContains(t, err, "'/size': maximum")
}

func TestASchemaCannotReadTheWorkersFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "private.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"const": "hunter22"}`), 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"$ref": "file://%s"}`, path)
	}))
	defer server.Close()

	for _, reference := range []string{"file://" + path, path, server.URL} {
		err := chartWithSchema(`{"$ref": "` + reference + `"}`).checkValues(jsonObject{})
		require.ErrorContains(t, err, "only to itself and to HTTP URLs", reference)
		assert.NotContains(t, err.Error(), "hunter22")
	}
}
