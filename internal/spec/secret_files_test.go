package spec

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestADeclaredSecretIsNeverPacked(t *testing.T) {
	const servers = "name: shop\nservers: {a: {address: 192.0.2.1, tasks: [app, db]}}\n"
	for name, c := range map[string]struct {
		spec, overlay, defaults string
		packed                  bool
	}{
		"a parameter":      {spec: "tasks: {app: {params: {k: {file: tasks/app/sub/k}}}}"},
		"another task's":   {spec: "tasks: {db: {params: {k: {file: tasks/app/sub/k}}}}"},
		"an unused task's": {spec: "tasks: {os: {params: {k: {sops: tasks/app/sub/k, key: a}}}}"},
		"in task.yaml":     {defaults: "params: {k: {file: ../app/sub/k}}"},
		"by a link":        {spec: "tasks: {db: {params: {k: {file: link}}}}"},
		"an SSH key":       {spec: "ssh: {key: tasks/app/sub/k}"},
		"a bastion's key":  {spec: "ssh: {bastion: {address: 192.0.2.2, key: link}}"},
		"a kubeconfig":     {spec: "kubernetes: {kubeconfig: {file: tasks/app/sub/k}}"},
		"under an overlay": {
			spec:    "tasks: {db: {params: {k: {file: link}}}}",
			overlay: "tasks: {db: {params: {k: {env: K}}}}",
		},
		"a parameter's name":    {spec: "tasks: {app: {params: {file: tasks/app/sub/k}}}", packed: true},
		"a map that is a value": {spec: "tasks: {app: {params: {k: {value: {file: tasks/app/sub/k}}}}}", packed: true},
	} {
		t.Run(name, func(t *testing.T) {
			project(t, map[string]string{
				"c.yaml":             servers + c.spec,
				"o.yaml":             c.overlay,
				"tasks/db/task.yaml": c.defaults,
				"tasks/app/sub/k":    "hunter2\n",
			})
			require.NoError(t, os.Symlink("tasks/app/sub/k", "link"))
			require.NoError(t, os.Symlink("../../link", "tasks/db/linked"))
			s, err := Load(Options{}, "c.yaml", "o.yaml")
			require.NoError(t, err)
			require.Len(t, s.Archives.All(), 2)
			for _, task := range s.Desired.Tasks {
				archive := string(s.Archives.Get(task.Parts[0].Archive))
				assert.Contains(t, archive, "install.sh")
				assert.Equal(t, c.packed, strings.Contains(archive, "hunter2"))
			}
		})
	}
}

func TestAWithheldSecretChangesNoTaskAndReachesOnlyItsOwn(t *testing.T) {
	const source = "servers: {a: {address: 192.0.2.1, tasks: [app, db]}}\ntasks: {app: {params: {k: {file: %s}}}}"
	files := map[string]string{"tasks/app/k": "hunter2\r\n", "tasks/db/k": "other", "elsewhere": "hunter2"}
	whole := mustLoad(t, fmt.Sprintf(source, "elsewhere"), files)
	withheld := mustLoad(t, fmt.Sprintf(source, "tasks/app/k")+"\nssh: {key: tasks/db/k}", files)
	for i, task := range withheld.Tasks {
		assert.NotEqual(t, whole.Tasks[i].Parts[0].Archive, task.Parts[0].Archive)
		assert.Equal(t, whole.Tasks[i].Content, task.Content)
	}
	assert.Equal(
		t,
		[]desired.SecretFile{{Name: "k", Mode: 0o644, Param: "k", LineEnding: "\r\n"}},
		withheld.Tasks[0].Parts[0].SecretFiles,
	)
	assert.Empty(t, withheld.Tasks[1].Parts[0].SecretFiles)
}
