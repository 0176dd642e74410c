package taskdir

import (
	"archive/tar"
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheShebangLineChoosesTheCommand(t *testing.T) {
	for _, test := range []struct {
		script      string
		interpreter string
		command     []string
	}{
		{"echo", "sh", []string{"sh", "./s"}},
		{"#!\n", "sh", []string{"sh", "./s"}},
		{"#!/bin/dash\n", "dash", []string{"/bin/dash", "./s"}},
		{"#! /bin/bash -eu -o pipefail\n", "bash", []string{"/bin/bash", "-eu -o pipefail", "./s"}},
		{"#!/usr/bin/env -S A=1 python3", "python3", []string{"/usr/bin/env", "-S A=1 python3", "./s"}},
		{"#!/bin/busybox ash", "ash", []string{"/bin/busybox", "ash", "./s"}},
	} {
		file := File{Name: "s", Content: []byte(test.script)}
		assert.Equal(t, test.command, file.Command(), test.script)
		assert.Equal(t, test.interpreter, file.Interpreter(), test.script)
	}
}

func TestOnlyATemplateLosesItsSuffixOnTheHost(t *testing.T) {
	for name, want := range map[string]string{
		"install.sh":      "install.sh",
		"install.sh.tmpl": "install.sh",
		"conf/.tmpl":      "conf/.tmpl",
		"folder.tmpl/":    "folder.tmpl/",
	} {
		assert.Equal(t, want, File{Name: name}.HostPath())
	}
}

func TestUnarchiveTurnsAHardLinkIntoACopy(t *testing.T) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "first", Size: 4}))
	_, err := writer.Write([]byte("same"))
	require.NoError(t, err)
	require.NoError(t, writer.WriteHeader(&tar.Header{Name: "second", Typeflag: tar.TypeLink, Linkname: "first"}))
	require.NoError(t, writer.Close())

	files, err := Unarchive(archive.Bytes())
	require.NoError(t, err)
	assert.Equal(t, []File{{Name: "first", Content: []byte("same")}, {Name: "second", Content: []byte("same")}}, files)
}
