package payload

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func TestRender(t *testing.T) {
	facts := NewTemplateData(&desired.Cluster{}, &desired.Task{}, []desired.Param{
		{Name: "off", Value: "False", Structured: true}, {Name: "db", Value: `{"a-b":[1.10]}`, Structured: true}, {Name: "raw", Value: "{{ .Cluster }}"},
	})
	facts.Server = NewServer(desired.Host{Labels: map[string]string{"a/b": "c"}}, "", "")
	for source, want := range map[string]string{
		"{{ if .Params.off }}on{{ else }}{{ .Params.off }}{{ end }}":      "False",
		`{{ index .Params.db "a-b" 0 }} {{ index .Server.Labels "a/b" }}`: "1.10 c",
		`{{ .Params.raw }} {{ hasKey .Server.Labels "x" }}`:               "{{ .Cluster }} false",
		"\n{{ .Params.nope }}":              `t/x.tmpl:2:11: at <.Params.nope>: map has no entry for key "nope"; set it`,
		`{{ index .Server.Labels "nope" }}`: `map has no entry for key "nope"`,
		`{{ index .Params.db "a-b" 1 }}`:    "there is no item 1",
		`{{ repeat 40000000 "x" }}`:         "over the limit of 32 MiB",
	} {
		files, err := Render(t.Context(), time.Hour, "t", []taskdir.File{{Name: "x.tmpl", Content: []byte(source)}}, facts)
		if err != nil {
			assert.ErrorContains(t, err, want)
		} else {
			assert.Equal(t, taskdir.File{Name: "x", Content: []byte(want)}, files[0])
		}
	}
}

func TestCheckSyntax(t *testing.T) {
	for script, valid := range map[string]bool{
		"# caf\xe9\necho \xe9": true, "tail -n +3 \"$0\" | tar x\nexit 0\n\x00)(\xff'": true, "#!/bin/bash\na=(1)": true, "#!/usr/bin/perl\n)(": true,
		"a=(1)": false, "if true; then exit; fi\n)": false, "echo 'open": false, strings.Repeat("( ", 4<<20): false,
	} {
		err := CheckSyntax("s", taskdir.File{Name: "install.sh", Content: []byte(script)}, false)
		assert.Equal(t, valid, err == nil, "%.99q: %v", script, err)
	}
}
