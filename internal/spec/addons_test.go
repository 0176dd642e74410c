package spec

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHarmfulVersionsOfAddOnsAreRefused(t *testing.T) {
	task := func(name, settings string) string {
		const host = "servers: {a: {address: 127.0.0.1, tasks: [base, containerd, kubeadm, %s]}}\ntasks: {%[1]s: {%s}}"
		return fmt.Sprintf(host, name, settings)
	}
	chart := func(source string) string {
		return "kubernetes: {kubeconfig: {env: KUBE}, helm: {a: {" + source + "}}}"
	}
	for _, c := range []struct{ source, want string }{
		{task("hetzner-ccm", "params: {version: 1.30.0}"), "crashes on today's Hetzner API; use version 1.30.1 or later"},
		{task("hetzner-ccm", "params: {version: 1.30.1}"), ""},
		{task("hetzner-csi", "params: {version: 2.9.0}"), "c.yaml:3:32: hetzner-csi 2.9.0 can format a volume"},
		{task("hetzner-csi", "params: {version: 2.21.2}"), ""},
		{task("volumes", "uses: hetzner-csi, params: {VERSION: 2.21.1}"), "use version 2.21.2 or later"},
		{task("app", "params: {version: 1.0.0}"), ""},
		{chart("chart: hcloud-csi, repo: 'https://r.test', version: 2.19.0"), "use version 2.21.2 or later"},
		{chart("chart: 'oci://r.test/hcloud-cloud-controller-manager', version: v1.25.1"), "use version 1.30.1 or later"},
		{chart("chart: hcloud-csi, repo: 'https://r.test', version: 2.22.1"), ""},
	} {
		_, err := load(t, c.source, nil)
		if c.want == "" {
			assert.NoError(t, err, c.source)
		} else {
			assert.ErrorContains(t, err, c.want, c.source)
		}
	}
}
