package payload

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

const endless = "{{ range 100000000000000 }}{{ end }}"

func TestATemplateThatExceedsALimitFailsAtItsLine(t *testing.T) {
	for name, source := range map[string]string{
		"a loop":             endless,
		"one slow call":      `{{ until 2000000 | uniq | len }}`,
		"one allocation":     `{{ repeat 9000000000 "x" | len }}`,
		"a growing list":     `{{ until 100000000000 | len }}`,
		"doubling":           `{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`,
		"a cyclic value":     `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`,
		"recursion":          `{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`,
		"endless output":     `{{ range 100000000000 }}` + strings.Repeat("x", 1000) + `{{ end }}`,
		"an endless message": `{{ fail (repeat 9000000 "x") }}`,
	} {
		_, err := renderOne(t.Context(), time.Second, "{{ 1 }}\n\n"+source+"\n{{ 2 }}", TemplateData{})
		var fileErr *FileError
		require.ErrorAs(t, err, &fileErr, name)
		assert.Equal(t, "t/x.tmpl", fileErr.File, name)
		assert.Equal(t, 3, fileErr.Line, name)
		assert.Less(t, len(fileErr.Message), 500, name)
	}
	content, err := renderOne(t.Context(), time.Hour, "{{ add 1 2 }}", TemplateData{})
	require.NoError(t, err)
	assert.Equal(t, "3", content)
}

func TestACancelEndsTheProcess(t *testing.T) {
	child, err := startProcess()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	templates := []taskdir.File{{Name: "x.tmpl", Content: []byte(endless)}}
	_, err = sharedPool.call(ctx, child, request{Templates: templates, TimeLimit: time.Hour})
	require.ErrorIs(t, err, context.Canceled)
	assert.NotNil(t, child.Command.ProcessState)
}

func TestAKilledProcessFailsNoTemplate(t *testing.T) {
	child, err := startProcess()
	require.NoError(t, err)
	require.NoError(t, child.Command.Process.Kill())
	sharedPool.putIdle(child)
	content, err := renderOne(t.Context(), time.Hour, "{{ add 1 2 }}", TemplateData{})
	require.NoError(t, err)
	assert.Equal(t, "3", content)
}

func TestATemplateTooDeepToParseIsRefused(t *testing.T) {
	_, err := Parse("t", taskdir.File{Name: "x.tmpl", Content: []byte(strings.Repeat("{{if 1}}", 400_000))})
	assert.ErrorContains(t, err, "t/x.tmpl:1:1: this template is over the limit")
}

func TestTheChildRendersAsThisProcessWould(t *testing.T) {
	data := NewTemplateData(&desired.Cluster{Name: "c"}, &desired.Task{Name: "t"}, []desired.Param{
		{Name: "binary", Value: "\xff\xfe"},
		{Name: "empty"},
		{Name: "word", Value: "true"},
		{Name: "yes", Value: "true", Structured: true},
		{Name: "no", Value: "FALSE", Structured: true},
		{Name: "tree", Value: `{"a":[1.10,null,{},[],"<&>",1e3,false]}`, Structured: true},
	})
	data.Server = NewServer(desired.Host{Name: "a"}, "192.0.2.1", "")
	data.Servers = []Server{data.Server, NewServer(desired.Host{Labels: map[string]string{"k": ""}}, "", "")}
	for _, source := range []string{
		"", "x", `{{ printf "%#v" . }}`, `{{ toJson . }}{{ .Params.binary }}`, `{{ set .Server.Labels "k" "v" }}`,
		"a\n{{- range .Servers }}{{ if .Name }}{{ continue }}{{ else if true }}b{{ end }}" +
			"{{ break }}{{ else }}c{{ end -}}\n",
		`{{ block "b" . }}{{ with .Cluster }}{{ . }}{{ end }}{{/* note */}}{{ end }}`,
	} {
		got, err := renderOne(t.Context(), time.Hour, source, data)
		require.NoError(t, err)
		parsed, err := Parse("t", taskdir.File{Content: []byte(source)})
		require.NoError(t, err)
		var want strings.Builder
		require.NoError(t, parsed.Execute(&want, data))
		assert.Equal(t, want.String(), got)
	}
}
