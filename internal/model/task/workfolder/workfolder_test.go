package workfolder

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func contentOf(files []taskdir.File, name string) string {
	for _, file := range files {
		if file.Name == name {
			return string(file.Content)
		}
	}
	return ""
}

func TestWhatEachOperationDoesToTheMarker(t *testing.T) {
	reinstallsOnChange := &desired.Task{Work: dag.Work{OnChange: op.Install}}
	for _, test := range []struct {
		name    string
		attempt Attempt
		want    markerActions
	}{
		{"a first install", Attempt{Op: op.Install, ChecksMarker: true}, markerActions{"check", "set", "clear"}},
		{
			"a repeated install",
			Attempt{Op: op.Install, ChecksMarker: true, Repeat: true, Task: &desired.Task{}},
			markerActions{"spoil", "set", "clear"},
		},
		{
			"an install that is the task's change",
			Attempt{Op: op.Install, Repeat: true, Task: reinstallsOnChange},
			markerActions{"spoil", "set", "keep"},
		},
		{"an update", Attempt{Op: op.Update, Installed: true}, markerActions{"spoil", "set", "keep"}},
		{"an update of a task that is not installed", Attempt{Op: op.Update}, markerActions{"spoil", "refresh", "keep"}},
		{"a reinstall", Attempt{Op: op.Reinstall}, markerActions{"spoil", "clear", "clear"}},
		{"a delete", Attempt{Op: op.Delete}, markerActions{"spoil", "clear", "keep"}},
		{"a restart", Attempt{Op: op.Restart}, markerActions{"keep", "keep", "keep"}},
	} {
		assert.Equal(t, test.want, test.attempt.markerActions(), test.name)
	}
}

func TestOnlyAnInstallOrUpdateWaitsForItsGuard(t *testing.T) {
	const minute = text.Duration(time.Minute)
	task := &desired.Task{
		Policy: dag.Policy{Timeout: 10 * minute},
		Guard:  desired.Guard{HealthTimeout: minute, ConfirmTimeout: 2 * minute},
	}
	assert.Equal(t, 28*time.Minute, Attempt{Op: op.Update, Task: task}.MaxDuration())
	assert.Equal(t, 15*time.Minute, Attempt{Op: op.Restart, Task: task}.MaxDuration())
}

func TestSecretFilesAreRestoredAndRemovedWithRenderedTemplates(t *testing.T) {
	params := []desired.Param{{Name: "key", Value: "the-secret"}}
	folder := New(Attempt{Op: op.Install, Task: &desired.Task{}}, "web", params, mask.Masks{"the-secret"})
	part := desired.Part{SecretFiles: []desired.SecretFile{{Name: "key.pem", Param: "key", LineEnding: "\n"}}}
	stored := []taskdir.File{{Name: "install.sh"}, {Name: "app.conf.tmpl"}}
	folder.AddPart(part, stored, []taskdir.File{{Name: "install.sh"}, {Name: "app.conf"}})

	files := folder.AttemptFiles("", "supervisor")
	assert.Equal(t, "the-secret\n", contentOf(files, "part1/key.pem"))
	assert.Equal(t, "the-secret\n", contentOf(files, "masks"))
	assert.Regexp(t, `rm -f "\$work"/'?part1/app.conf'?\nrm -f "\$work"/'?part1/key.pem`, contentOf(files, "settings"))
	assert.Equal(t, "supervise.sh", files[len(files)-1].Name)
}

func TestDebugTracesOnlyShellScripts(t *testing.T) {
	folder := New(Attempt{Debug: true}, "", nil, nil)
	for shebang, want := range map[string][]string{
		"":                    {"sh", "-x", "./install.sh"},
		"#!/bin/sh -":         {"/bin/sh", "-x", "./install.sh"},
		"#!/usr/bin/env bash": {"/usr/bin/env", "bash", "-x", "./install.sh"},
		"#!/usr/bin/python3":  {"/usr/bin/python3", "./install.sh"},
	} {
		script := taskdir.File{Name: "install.sh", Content: []byte(shebang)}
		assert.Equal(t, quoteAll(want), folder.commandFor(script), shebang)
	}
}
