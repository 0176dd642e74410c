package golden

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

// The values in this file are stored in ledgers, on hosts, in Kubernetes and at Hetzner. None may ever change.

const specWithEveryKindOfTask = `name: shop
servers:
  a: {address: 192.0.2.1, tasks: [plain, files, params, secret, transfers, templates, profiles]}
tasks:
  params: {params: {port: 80, debug: true, peers: [a, b], limits: {open: 1}}}
  secret: {params: {password: {env: PASSWORD}, dsn: {output: plain.dsn}}}
  transfers: {uploads: [{source: app.tar, dest: /opt/app.tar, mode: "0600"}], fetch: [report.txt]}
  profiles: {profile: small}
`

func TestTasksKeepTheirContentDigests(t *testing.T) {
	files := fstest.MapFS{
		"cluster.yaml":                {Data: []byte(specWithEveryKindOfTask)},
		"app.tar":                     {Data: []byte("an archive")},
		"tasks/files/update.sh":       {Data: []byte("echo update\n")},
		"tasks/files/bin/tool":        {Data: []byte("#!/bin/sh\n"), Mode: 0o755},
		"tasks/files/etc/app.conf":    {Data: []byte("port 80\n")},
		"tasks/templates/self.tmpl":   {Data: []byte("{{ .Server.PublicIP }} {{ .Server.Labels }} {{ .Cluster }}\n")},
		"tasks/templates/peers.tmpl":  {Data: []byte("{{ range .Servers }}{{ .Name }}{{ end }}\n")},
		"tasks/profiles/small/size":   {Data: []byte("1\n")},
		"tasks/profiles/default/size": {Data: []byte("2\n")},
	}
	dirs := []string{"plain", "files", "params", "secret", "transfers", "templates", "profiles/small", "profiles/default"}
	for _, folder := range dirs {
		files["tasks/"+folder+"/install.sh"] = &fstest.MapFile{Data: []byte("echo install\n")}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	loaded, err := spec.Load(spec.Options{}, filepath.Join(dir, "cluster.yaml"))
	require.NoError(t, err)
	digests := map[string]string{}
	for _, task := range loaded.Desired.Tasks {
		digests[task.Name] = string(task.Content)
	}
	assert.Equal(t, map[string]string{
		"files":     "08d1623670a5ea7f75b88806a18d6a22f20f4120",
		"params":    "71c85f7252d73cae75a85587d18b116f941c31ec",
		"plain":     "ebb25829c541cb0c527975d70124a3830ded3054",
		"profiles":  "2784d0b6e7252202a0cc796f72fd32df79fe4b88",
		"secret":    "33500b6f1422a233037c69e4d9305a771dbda406",
		"templates": "6ac1caa6e4ec20f078bbb21923e28ae6d5692a40",
		"transfers": "90e091be6708b77c22444b88a504a082acc73a4c",
	}, digests, "every installed task would look changed after an upgrade")
}

func TestManifestsAndReleasesKeepTheirHashes(t *testing.T) {
	content := manifests.Content{
		Objects: []manifests.Object{{JSON: json.RawMessage(`{"kind":"ConfigMap"}`)}},
		Releases: []manifests.Release{{
			Chart: manifests.Chart{
				Name:    "app",
				Version: "1.0.0",
				Files:   []manifests.File{{Name: "Chart.yaml", Data: []byte("name: app")}},
			},
			Values:  []json.RawMessage{json.RawMessage(`{"replicas":2}`)},
			Secrets: []manifests.SecretValue{{Path: []string{"db", "password"}, Value: "secret"}},
		}},
	}
	items := content.Inventory([]byte("key"))
	require.Len(t, items, 2)
	assert.Equal(t, "2b0aefaa065bb30abfd7e09e70d2932a", items[0].Hash)
	assert.Equal(t, "cf60053d1d0373488178d73d5ec11923", items[1].Hash, "every release would be upgraded")
}

func TestEnrollmentTokensKeepTheirHashes(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	stored := enrollment.Token{Hash: "3c469e9d6c5875d37a43f353d4f88e61fcf812c6", Expires: now.Add(time.Hour)}
	assert.True(t, enrollment.IsValidToken([]enrollment.Token{stored}, "token", now))
}

func TestNamesInTemporalAndAtHetznerDoNotChange(t *testing.T) {
	names := map[string]string{
		"cluster/c":    protocol.ClusterID("c"),
		"server/c/s":   protocol.ServerID("c", "s"),
		"run/c/1":      protocol.RunID("c", 1),
		"converge/c/1": protocol.ConvergeID("c", 1),
		"blob/c/d/1":   protocol.BlobID("c", "d", 1),
		"publisher/c":  protocol.PublisherID("c"),
		"fleet/c":      protocol.FleetID("c"),
		"sync/c":       protocol.SyncID("c"),
		"backup/c":     protocol.BackupID("c"),

		"slipway":           protocol.MainQueue,
		"slipway-changes":   protocol.ChangesQueue,
		"slipway-schedules": protocol.ScheduleQueue,
		"SlipwayCluster":    protocol.ClusterAttribute,
		"SlipwayServer":     protocol.ServerAttribute,
		"SlipwayState":      protocol.StateAttribute,

		"slipway/cluster":    ownership.LabelCluster,
		"slipway/uid":        ownership.LabelUID,
		"slipway/epoch":      ownership.LabelEpoch,
		"slipway/protect":    ownership.LabelProtect,
		"slipway/kubernetes": ownership.LabelKubernetes,
		"slipway/kept":       ownership.LabelKept,
		"slipway/server":     ownership.LabelServer,
		"slipway/image":      ownership.LabelImage,
		"slipway/build":      ownership.LabelBuild,
		"task.slipway/":      ownership.LabelTaskPrefix,
		"inputs.slipway/":    ownership.LabelInputsPrefix,
	}
	for stored, current := range names {
		assert.Equal(t, stored, current)
	}
}
