package spec

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryFileHasALimit(t *testing.T) {
	const kubernetes = "kubernetes: {kubeconfig: {env: K}, "
	const release = kubernetes + "helm: {r: {namespace: a, chart: ./chart, values_files: [values.yaml]}}}"
	makers := map[string]func(string) error{
		"device": func(path string) error { return os.Symlink("/dev/zero", path) },
		"pipe":   func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"huge": func(path string) error {
			return errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 6<<30))
		},
	}
	for path, source := range map[string]string{
		"c.yaml":              "",
		"tasks/app/task.yaml": "servers: {a: {address: 192.0.2.1, tasks: [app]}}",
		"data":                "pools: {w: {count: 1, type: cx23, image: debian-12, user_data: ./data}}",
		"manifests/a.yaml":    kubernetes + "manifests: [manifests]}",
		"values.yaml":         release,
		"chart/.helmignore":   release,
		"chart/values.yaml":   release,
		"chart.tgz":           kubernetes + "helm: {r: {namespace: a, chart: ./chart.tgz}}}",
	} {
		for kind, create := range makers {
			t.Run(path+" "+kind, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				writeProject(t, dir, map[string]string{
					"c.yaml":           "name: shop\n" + source,
					"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
					"values.yaml":      "a: b",
					path:               "",
				})
				require.NoError(t, os.Remove(dir+"/"+path))
				require.NoError(t, create(dir+"/"+path))
				_, err := Load(Options{}, dir+"/c.yaml")
				require.Error(t, err)
				assert.Regexp(t, "limit of|it is a device|it is a pipe|not a regular file", err.Error())
			})
		}
	}
}
