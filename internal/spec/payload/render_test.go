package payload

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func renderOne(ctx context.Context, timeout time.Duration, source string, data TemplateData) (string, error) {
	files, err := Render(ctx, timeout, "t", []taskdir.File{{Name: "x.tmpl", Content: []byte(source)}}, data)
	if err != nil {
		return "", err
	}
	return string(files[0].Content), nil
}

func exampleData() TemplateData {
	data := NewTemplateData(&desired.Cluster{}, &desired.Task{}, []desired.Param{
		{Name: "off", Value: "False", Structured: true},
		{Name: "db", Value: `{"a-b":[1.10]}`, Structured: true},
		{Name: "raw", Value: "{{ .Cluster }}"},
	})
	data.Server = NewServer(desired.Host{Labels: map[string]string{"a/b": "c"}}, "", "")
	return data
}

func TestTemplatesSeeValuesAsTheSpecHasThem(t *testing.T) {
	for source, want := range map[string]string{
		"{{ if .Params.off }}on{{ else }}{{ .Params.off }}{{ end }}":      "False",
		`{{ index .Params.db "a-b" 0 }} {{ index .Server.Labels "a/b" }}`: "1.10 c",
		`{{ .Params.raw }} {{ hasKey .Server.Labels "x" }}`:               "{{ .Cluster }} false",
	} {
		got, err := renderOne(t.Context(), time.Hour, source, exampleData())
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestATemplateThatFailsGivesAFileError(t *testing.T) {
	for _, test := range []struct{ source, want string }{
		{"\n{{ .Params.nope }}", `t/x.tmpl:2:11: at <.Params.nope>: map has no entry for key "nope"; set it`},
		{inUTF16(t, unicode.LittleEndian, unicode.UseBOM, "\n\n{{ repeat 40000000 `x` }}"), "t/x.tmpl:3:"},
		{`{{ index .Server.Labels "nope" }}`, `map has no entry for key "nope"`},
		{`{{ index .Params.db "a-b" 1 }}`, "there is no item 1"},
		{`{{ repeat 40000000 "x" }}`, "over the limit of 32 MiB"},
		{`{{ env "HOME" }}`, `function "env" not defined`},
	} {
		_, err := renderOne(t.Context(), time.Hour, test.source, exampleData())
		var fileErr *FileError
		require.ErrorAs(t, err, &fileErr, test.source)
		assert.ErrorContains(t, err, test.want)
	}
}

func TestOnlyTemplatesAreRenderedAndLoseTheirSuffix(t *testing.T) {
	files, err := Render(t.Context(), time.Hour, "t", []taskdir.File{
		{Name: "a.tmpl", Mode: 0o755, Content: []byte("{{ 1 }}")},
		{Name: "b", Content: []byte("{{ 2 }}")},
		{Name: "c.tmpl", Content: []byte("{{ 3 }}")},
	}, TemplateData{})
	require.NoError(t, err)
	assert.Equal(t, []taskdir.File{
		{Name: "a", Mode: 0o755, Content: []byte("1")},
		{Name: "b", Content: []byte("{{ 2 }}")},
		{Name: "c", Content: []byte("3")},
	}, files)
}

func inUTF16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, source string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(source)
	require.NoError(t, err)
	return encoded
}

func TestATemplateIsDecodedBeforeItIsRendered(t *testing.T) {
	for source, want := range map[string]string{
		inUTF16(t, unicode.LittleEndian, unicode.UseBOM, "é {{ 1 }}"): "é 1",
		inUTF16(t, unicode.BigEndian, unicode.UseBOM, "é {{ 1 }}"):    "é 1",
		"\ufeffé {{ 1 }}": "é 1",
		"\xe9 {{ 1 }}":    "\xe9 1",
		"\x00\x01{{ 1 }}": "\x00\x011",
	} {
		got, err := renderOne(t.Context(), time.Hour, source, TemplateData{})
		require.NoError(t, err, "%q", source)
		assert.Equal(t, want, got, "%q", source)
	}
}

func TestATemplateThatCannotBeDecodedIsRefusedByName(t *testing.T) {
	source := inUTF16(t, unicode.LittleEndian, unicode.IgnoreBOM, "{{ 1 }}")
	_, err := Parse("t", taskdir.File{Name: "x.tmpl", Content: []byte(source)})
	assert.EqualError(t, err, "t/x.tmpl:1:1: "+text.ErrEncoding.Error())
}

func TestAUTF16TemplateIsRefusedIfDecodingItWouldChangeItsTask(t *testing.T) {
	for source, isRefused := range map[string]bool{
		"{{ .Params.port }}":   false,
		"{{ .Servers }}":       true,
		"{{ .Server.Pool }}":   false,
		"$SLIPWAY_NODE_CONFIG": true,
	} {
		content := inUTF16(t, unicode.LittleEndian, unicode.UseBOM, source)
		_, err := Parse("t", taskdir.File{Name: "x.tmpl", Content: []byte(content)})
		if isRefused {
			assert.ErrorContains(t, err, "t/x.tmpl:1:1: this template is in UTF-16", source)
		} else {
			assert.NoError(t, err, source)
		}

		_, err = Parse("t", taskdir.File{Name: "x.tmpl", Content: []byte("\ufeff" + source)})
		assert.NoError(t, err, "%s in UTF-8", source)
	}
}

func TestTheFactsOfAUTF16TemplateAreFound(t *testing.T) {
	content := inUTF16(t, unicode.LittleEndian, unicode.UseBOM, "{{ .Server.Pool }} $SLIPWAY_ROLE")
	file := taskdir.File{Name: "x.tmpl", Content: []byte(content)}
	assert.Equal(t, []string{".Server.Pool", ".Server.Role"}, facts.Reads([]taskdir.File{file}))
}
