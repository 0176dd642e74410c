package render

import (
	"testing"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

func TestListings(t *testing.T) {
	image := changeset.Image{Name: "base", ID: 9, Architecture: "x86", Size: 1.5, Monthly: euro, Tasks: []string{"os"}}
	synced := Server{Name: "a", ProviderState: protocol.ProviderRunning, Tasks: []Task{{}}}
	synced.Tasks[0].State = "failed"

	tests := map[string]struct {
		result result
		want   string
	}{
		"no images":       {Images{Cluster: "shop"}, "\nCluster shop has no images.\n"},
		"no floating IPs": {FloatingIPs{Cluster: "shop"}, "\nCluster shop has no floating IPs.\n"},
		"no backups":      {Backups{Cluster: "shop"}, "\nCluster shop has no backups.\n"},
		"an image that is being built": {Images{Images: []changeset.Image{image}}, `
IMAGE  ID  ARCH  BUILT      SIZE    MONTHLY  TASKS  SERVERS
base   9   x86   not ready  1.5 GB  1.00     os     -
`},
		"an unassigned floating IP": {
			FloatingIPs{FloatingIPs: []changeset.FloatingIP{{Name: "front", Address: "10.0.0.9", Location: "fsn1"}}}, `
NAME   ADDRESS   LOCATION  SERVER
front  10.0.0.9  fsn1      -
`},
		"a backup": {Backups{Backups: []cluster.Backup{{Name: "b1", TakenAt: at(0), Size: 3 << 19}}}, `
BACKUP  TAKEN                SIZE
b1      2030-01-02 03:04:00  1.5 MiB
`},
		"a cordoned node without a server": {Nodes{Nodes: []protocol.Node{{Name: "n", State: "ready", Cordoned: true}}}, `
SERVER  NODE  ROLE  STATE            VERSION  ETCD
-       n     -     ready, cordoned  -        -
`},
		"a sync": {SyncResult{Cluster: "shop", Servers: []Server{synced}}, `
SERVER  PROVIDER  ID  TASKS
a       running   -   1 failed

Sync of shop looked at 0 servers and probed 0 tasks: no drift.
`},
		"a publication that failed": {PublicationResult{Cluster: "shop", Report: publish.Report{Errors: []string{"no"}}}, `
Error: no
Publication of shop: 0 changes, 1 error.
`},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { assertOutput(t, test.want, test.result) })
	}
}
