package fileio

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newFIFO(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return path
}

func TestHugeFilesFoldersDevicesAndIdlePipesAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/huge", nil, 0o600))
	require.NoError(t, os.Truncate(dir+"/huge", 6<<30))
	for path, want := range map[string]string{
		dir + "/huge": "larger than the limit of 1 MiB",
		dir + "/none": "no such file",
		dir:           "is a directory",
		"/dev/zero":   "it is a device",
		newFIFO(t):    "it is a pipe",
	} {
		for _, read := range []func(string, int) ([]byte, error){Read, ReadRegular} {
			_, err := read(path, 1<<20)
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, path)
		}
	}
}

func TestDevNullReadsAsAnEmptyFile(t *testing.T) {
	content, err := ReadRegular(os.DevNull, 1)
	require.NoError(t, err)
	assert.Empty(t, content)
}

func TestAPipeFromAShellIsRead(t *testing.T) {
	t.Parallel()
	for _, written := range []string{"", "secret"} {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		go func() {
			_, _ = writer.WriteString(written)
			_ = writer.Close()
		}()
		content, err := Read(fmt.Sprintf("/dev/fd/%d", reader.Fd()), len("secret"))
		require.NoError(t, err)
		assert.Equal(t, written, string(content))
		require.NoError(t, reader.Close())
	}
}

func TestANamedPipeWithAWriterIsRead(t *testing.T) {
	path := newFIFO(t)
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	named, err := Open(path)
	require.NoError(t, err)
	defer named.Close()
	go func() {
		_, _ = writer.WriteString("secret")
		_ = writer.Close()
	}()
	content, err := ReadAll(path, named, 100)
	require.NoError(t, err)
	assert.Equal(t, "secret", string(content))
}

func TestWritePrivateReplacesAnOpenFileBehindALink(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/file", []byte("old"), 0o644))
	require.NoError(t, os.Symlink("file", dir+"/link"))
	earlier, err := os.Open(dir + "/file")
	require.NoError(t, err)
	defer earlier.Close()

	require.NoError(t, WritePrivate(dir+"/link", []byte("new")))
	info, err := os.Stat(dir + "/file")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	content, err := Read(dir+"/file", 10)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
	content, err = ReadAll("earlier", earlier, 10)
	require.NoError(t, err)
	assert.Equal(t, "old", string(content), "whoever had the old file open does not see the new content")
}

func TestWritePrivateWritesToADeviceButNotToAPipeWithoutAReader(t *testing.T) {
	assert.NoError(t, WritePrivate(os.DevNull, []byte("new")))
	assert.Error(t, WritePrivate(newFIFO(t), []byte("new")))
}
