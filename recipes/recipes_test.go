package recipes

import (
	"bytes"
	"io/fs"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryTaskThatSourcesCommonShHasIt(t *testing.T) {
	tasks := Tasks()
	scripts, err := fs.Glob(tasks, "tasks/*/*/*.sh")
	require.NoError(t, err)
	want, err := embedded.ReadFile("lib/common.sh")
	require.NoError(t, err)

	users := map[string]bool{}
	for _, script := range scripts {
		content, err := fs.ReadFile(tasks, script)
		require.NoError(t, err)
		if !bytes.Contains(content, []byte("./common.sh")) {
			continue
		}
		users[path.Dir(script)] = true

		got, err := fs.ReadFile(tasks, path.Join(path.Dir(script), "common.sh"))
		require.NoError(t, err, script)
		assert.Equal(t, string(want), string(got), script)
	}
	assert.Len(t, users, len(sharedFiles()["common.sh"]), "no task gets a copy that it does not use")
}

func TestSharedFilesGoOnlyToTasksThatExistAndReplaceNothing(t *testing.T) {
	for file, tasks := range sharedFiles() {
		_, err := fs.Stat(embedded, path.Join("lib", file))
		require.NoError(t, err)

		for _, task := range tasks {
			_, err := fs.Stat(embedded, path.Join("tasks", task, "install.sh"))
			assert.NoError(t, err, task)
			_, err = fs.Stat(embedded, path.Join("tasks", task, file))
			assert.ErrorIs(t, err, fs.ErrNotExist, "%s has its own %s", task, file)
		}
	}
}
