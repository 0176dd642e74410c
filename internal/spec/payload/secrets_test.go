package payload

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func TestAnErrorRevealsNothingAboutASecret(t *testing.T) {
	params := []desired.Param{{Name: "key", Secret: "env:KEY", Value: "hunter2é\x01"}, {Name: "day", Value: "monday"}}
	task := &desired.Task{Params: params, Parts: []desired.Part{{Folder: "t"}}}
	data := NewTemplateData(&desired.Cluster{}, task, params)
	for source, want := range map[string]string{
		`{{ mustToDate "2006" .Params.key }}`:       `error calling mustToDate: ` + redactedReason,
		`{{ fail (upper .Params.key) }}`:            `at <fail (upper .Params.key)>: error calling fail: ` + redactedReason,
		`{{ index .Params (trunc 6 .Params.key) }}`: redactedReason,
		`{{ range .Params.key }}{{ end }}`:          `at <.Params.key>: ` + redactedReason,
		`{{ .Params.key }}{{ .Params.nope }}`:       `map has no entry for key "nope"`,
		`{{ mustToDate "2006" .Params.day }}`:       `cannot parse "monday"`,
	} {
		files := []taskdir.File{{Name: "x.tmpl", Content: []byte(source)}}
		_, err := Render(t.Context(), time.Hour, "t", files, data, "key")
		require.ErrorContains(t, err, want)
		assert.NotRegexp(t, "(?i)hunter", err.Error())

		found, checkErr := Check(t.Context(), task, [][]taskdir.File{files}, data)
		require.NoError(t, checkErr)
		require.Len(t, found.Errors, 1)
		assert.Equal(t, err.Error(), found.Errors[0].Error())
	}
}
