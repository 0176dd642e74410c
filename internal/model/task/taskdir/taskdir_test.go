package taskdir

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/task/op"
)

func TestScriptsAreMendedAndOtherFilesAreNot(t *testing.T) {
	files := fstest.MapFS{}
	want := map[string]string{}
	for name, c := range map[string][2]string{
		"install.sh":     {"\ufeff#!/bin/sh\r\necho\r\n", "#!/bin/sh\necho\n"},
		"update.sh.tmpl": {"\xff\xfea\x00\r\x00\n\x00", "a\n"},
		"payload.sh":     {"cat <<E\nx\r\nE\n\xff", "cat <<E\nx\r\nE\n\xff"},
		"windows.conf":   {"\ufeffa\r\n", "\ufeffa\r\n"},
		"with space ü":   {"", ""},
	} {
		files[name], want[name] = &fstest.MapFile{Data: []byte(c[0])}, c[1]
	}
	folder, err := Pack(Dir{FS: files, Path: "."})
	require.NoError(t, err)
	assert.Equal(t, []op.Op{op.Install, op.Update}, folder.Ops())
	unpacked, err := Unarchive(folder.Archive)
	require.NoError(t, err)
	got := map[string]string{}
	for _, file := range unpacked {
		got[file.Name] = string(file.Content)
	}
	assert.Equal(t, want, got)
}

func TestLinks(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/task", 0o700))
	require.NoError(t, os.WriteFile(dir+"/common", []byte("common"), 0o600))
	require.NoError(t, os.Symlink("../common", dir+"/task/install.sh"))
	folder, err := Pack(OnDisk(dir + "/task"))
	require.NoError(t, err)
	assert.Equal(t, "common", string(folder.Files[0].Content))

	require.NoError(t, os.Symlink("..", dir+"/task/loop"))
	_, err = Pack(OnDisk(dir + "/task"))
	assert.ErrorContains(t, err, "links to a folder that contains it")
	require.NoError(t, os.Symlink("nowhere", dir+"/task/dangling"))
	_, err = Pack(OnDisk(dir + "/task"))
	assert.ErrorContains(t, err, "is a link to nothing")
}

func TestCommand(t *testing.T) {
	for script, want := range map[string]string{
		"echo":                           "sh: sh|./s",
		"#!\n":                           "sh: sh|./s",
		"#! /bin/bash -eu -o pipefail\n": "bash: /bin/bash|-eu -o pipefail|./s",
		"#!/usr/bin/env -S A=1 python3":  "python3: /usr/bin/env|-S A=1 python3|./s",
	} {
		file := File{Name: "s", Content: []byte(script)}
		assert.Equal(t, want, file.Interpreter()+": "+strings.Join(file.Command(), "|"))
	}
}

func TestIndex(t *testing.T) {
	files := fstest.MapFS{}
	for _, name := range []string{"flat/install.sh", "flat/lib/install.sh", "app/default/install.sh", "app/canary/install.sh", "db/db/install.sh", "net/my-cni/install.sh"} {
		files[name] = &fstest.MapFile{}
	}
	index := NewIndex(Dir{FS: files, Path: "."})
	for name, want := range map[string]string{"flat": "[flat]", "lib": "[]", "app": "[app]", "canary": "[]", "db": "[db/db]", "my_cni": "[net/my-cni]", "net/my_cni": "[net/my-cni]"} {
		assert.Equal(t, want, fmt.Sprint(index.Find(name)), name)
	}
}
