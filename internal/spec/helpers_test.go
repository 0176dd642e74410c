package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

// project changes to a new folder that has these files, and the tasks os, db and app.
func project(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	writeProject(t, ".", files)
}

func writeProject(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	all := map[string]string{"tasks/os/install.sh": "os", "tasks/db/install.sh": "db", "tasks/app/install.sh": "app"}
	maps.Copy(all, files)
	for name, content := range all {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

// load loads a spec for the cluster shop in a new project. The source starts on line 2 of c.yaml.
func load(t *testing.T, source string, files map[string]string) (*Spec, error) {
	t.Helper()
	project(t, files)
	require.NoError(t, os.WriteFile("c.yaml", []byte("name: shop\n"+source), 0o600))
	return Load(Options{}, "c.yaml")
}

func mustLoad(t *testing.T, source string, files map[string]string) *desired.Cluster {
	t.Helper()
	s, err := load(t, source, files)
	require.NoError(t, err)
	return &s.Desired
}

// problemCase is a part of a spec, and a part of the message that it must be refused with.
type problemCase struct{ source, want string }

// assertProblems loads the source of each case in the place of the format's %s.
func assertProblems(t *testing.T, format string, files map[string]string, cases []problemCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(t, fmt.Sprintf(format, c.source), files)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

// assertSingleProblems also checks that each mistake gives exactly one problem, which has a line and a column.
func assertSingleProblems(t *testing.T, files map[string]string, cases []problemCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(t, c.source, files)
			require.ErrorContains(t, err, c.want)
			assert.Regexp(t, `^\S+:\d+:\d+: [^\n]*$`, err.Error())
		})
	}
}

func digestOf[T any](t *testing.T, value T) digest.Digest {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return digest.Of(encoded)
}
