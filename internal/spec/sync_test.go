package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestSyncSettings(t *testing.T) {
	for source, want := range map[string]string{
		"":                               "0s 0s [publication]",
		"sync: {every: 5m}":              "5m 30s [publication]",
		"sync: {every: 1h, jitter: 1s}":  "1h 1s [publication]",
		"sync: {repair: []}":             "0s 0s []",
		"sync: {repair: [Node-Labels]}":  "0s 0s [node_labels]",
		"sync: {repair: null, every: ~}": "0s 0s [publication]",
	} {
		// An empty list must not come back from storage as the default.
		encoded, err := json.Marshal(mustLoad(t, source, nil))
		require.NoError(t, err)
		var stored desired.Cluster
		require.NoError(t, json.Unmarshal(encoded, &stored))
		assert.Equal(t, want, fmt.Sprint(stored.Sync.Every, stored.Sync.Jitter, stored.Sync.Repairs()), source)
	}
}

func TestWhichProbeATaskHas(t *testing.T) {
	for _, c := range []struct{ task, file, settings, want string }{
		{"os", "", "", "// 0s"},
		{"os", "probe.sh", "", "// 30s"},
		{"os", "probe.sh.tmpl", "timeout: 2s", "// 2s"},
		{"os", "lib/probe.sh", "", "// 0s"},
		{"os", "probe.sh", "kubernetes: a/sts/b", "a/statefulset/b 30s"},
		{"os", "probe.sh", "enabled: false", "// 0s"},
		{"cilium", "", "", "kube-system/daemonset/cilium 0s"},
		{"cilium", "probe.sh", "", "// 30s"},
		{"cilium", "", "kubernetes: net/ds/cilium", "net/daemonset/cilium 0s"},
		{"hetzner-csi", "", "", "kube-system/deployment/hcloud-csi-controller 0s"},
		{"democratic_csi", "", "", "democratic-csi/deployment/democratic-csi-controller 0s"},
		{"coredns", "", "", "kube-system/deployment/coredns 0s"},
	} {
		files := map[string]string{
			"tasks/" + c.task + "/install.sh":                 "",
			"tasks/" + c.task + "/" + cmp.Or(c.file, "other"): "",
		}
		source := fmt.Sprintf("servers: {a: {address: a, tasks: [%s]}}\ntasks: {%[1]s: {probe: {%s}}}", c.task, c.settings)
		probe := mustLoad(t, source, files).Tasks[0].Probe
		assert.Equal(t, c.want, fmt.Sprint(probe.Workload, probe.ScriptTimeout), c)
	}
}

func TestInvalidSyncAndProbeSettingsAreRefused(t *testing.T) {
	assertProblems(t, "servers: {a: {address: a, tasks: [os]}}\n%s", nil, []problemCase{
		{"sync: {every: 500ms}", "whole seconds"},
		{"sync: {every: 300}", "has no unit"},
		{"sync: {jitter: 1s}", "there is no schedule"},
		{"sync: {every: 1m, jitter: 1m}", "less than every"},
		{"sync: {repair: [firewalls]}", `did you mean "firewall"?`},
		{"sync: {repair: [servers]}", "is not something that a sync can repair"},
		{"tasks: {os: {probe: {kubernetes: a/b}}}", "is not NAMESPACE/KIND/NAME"},
		{"tasks: {os: {probe: {timeout: 1h}}}", "at most 5m"},
		{"tasks: {os: {probe: {kubernets: a/b/c}}}", `did you mean "kubernetes"?`},
	})
}
