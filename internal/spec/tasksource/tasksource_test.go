package tasksource

import (
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func inMemory(files map[string]string) Dir {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return Dir{FS: folder, Path: "."}
}

func TestPackNormalizesScriptsAndLeavesOtherFilesAlone(t *testing.T) {
	for _, test := range []struct{ name, content, want string }{
		{"install.sh", "\ufeff#!/bin/sh\r\necho\r\n", "#!/bin/sh\necho\n"},
		{"update.sh.tmpl", "\xff\xfea\x00\r\x00\n\x00", "a\n"},
		{"payload.sh", "cat <<E\nx\r\nE\n\xff", "cat <<E\nx\r\nE\n\xff"},
		{"crlf-and-latin1.sh", "\ufeffa\r\n\xe9\rb\r\n", "a\n\xe9\rb\n"},
		{"windows.conf", "\ufeffa\r\n", "\ufeffa\r\n"},
		{"with space ü", "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			folder, err := Pack(inMemory(map[string]string{test.name: test.content}))
			require.NoError(t, err)

			unpacked, err := taskdir.Unarchive(folder.Archive)
			require.NoError(t, err)
			require.Len(t, unpacked, 1)
			assert.Equal(t, test.name, unpacked[0].Name)
			assert.Equal(t, test.want, string(unpacked[0].Content))
		})
	}
}

func TestOpsCountsScriptsAndTheirTemplatesAtTheTopOnly(t *testing.T) {
	folder, err := Pack(inMemory(map[string]string{"install.sh": "", "update.sh.tmpl": "", "lib/delete.sh": ""}))
	require.NoError(t, err)
	assert.Equal(t, []op.Op{op.Install, op.Update}, folder.Ops())
}

func TestDefaultsAndEditorFilesDoNotChangeTheDigest(t *testing.T) {
	plain, err := Pack(inMemory(map[string]string{"install.sh": "true"}))
	require.NoError(t, err)

	for _, name := range []string{DefaultsFile, ".git/HEAD", ".DS_Store", ".install.sh.swp", "install.sh~"} {
		folder, err := Pack(inMemory(map[string]string{"install.sh": "true", name: "x"}))
		require.NoError(t, err)
		assert.Equal(t, plain.Digest, folder.Digest, name)
	}
}

func TestPackRefusesAFileBesideItsOwnTemplate(t *testing.T) {
	_, err := Pack(inMemory(map[string]string{"app.conf": "", "app.conf.tmpl": ""}))
	assert.ErrorContains(t, err, "app.conf and its template would be the same file")
}

func TestPackFollowsLinksAndRefusesBrokenOnes(t *testing.T) {
	dir := t.TempDir()
	task := OnDisk(dir + "/task")
	require.NoError(t, os.Mkdir(dir+"/task", 0o700))
	require.NoError(t, os.WriteFile(dir+"/common", []byte("common"), 0o600))

	require.NoError(t, os.Symlink("../common", dir+"/task/install.sh"))
	folder, err := Pack(task)
	require.NoError(t, err)
	assert.Equal(t, "common", string(folder.Files[0].Content))

	require.NoError(t, os.Symlink("..", dir+"/task/loop"))
	_, err = Pack(task)
	assert.ErrorContains(t, err, "links to a folder that contains it")

	require.NoError(t, os.Symlink("nowhere", dir+"/task/dangling"))
	_, err = Pack(task)
	assert.ErrorContains(t, err, "is a link to nothing")
}

func TestIndexTellsTasksFromCategoriesAndProfiles(t *testing.T) {
	index := NewIndex(inMemory(map[string]string{
		"flat/install.sh":        "",
		"flat/lib/install.sh":    "",
		"app/default/install.sh": "",
		"app/canary/install.sh":  "",
		"db/db/install.sh":       "",
		"net/my-cni/install.sh":  "",
	}))
	for name, want := range map[string]string{
		"flat":       "[flat]",
		"lib":        "[]",
		"app":        "[app]",
		"canary":     "[]",
		"db":         "[db/db]",
		"my_cni":     "[net/my-cni]",
		"net/my_cni": "[net/my-cni]",
	} {
		assert.Equal(t, want, fmt.Sprint(index.Find(name)), name)
	}
}

func TestPackNamesAScriptThatItCannotDecode(t *testing.T) {
	_, err := Pack(inMemory(map[string]string{"install.sh": "e\x00c\x00h\x00o\x00"}))
	require.ErrorIs(t, err, text.ErrEncoding)
	assert.ErrorContains(t, err, "install.sh: ")
}
