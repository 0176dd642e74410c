package ssh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (f *fixture) checkRequest(want *desired.Cluster) protocol.CheckWorkerRequest {
	return protocol.CheckWorkerRequest{
		Cluster:     "shop",
		Desired:     f.putJSON(want),
		Credentials: f.putCredentials(),
		Selected:    dag.Set{1},
	}
}

func TestCheckWorkerReturnsThePublicKeysOfHetznerServers(t *testing.T) {
	f := newFixture(t)
	f.target.Key = f.newLoginKey()
	want := f.newCluster(f.newTask())
	want.Servers[0].Hetzner = &desired.HetznerServer{}

	keys, err := f.preflight.checkWorker(t.Context(), f.checkRequest(want))
	require.NoError(t, err)
	assert.Equal(t, map[string]hostkey.Key{"login": hostkey.Key(f.loginKey)}, keys)
}

func TestCheckWorkerNamesWhatTheWorkerLacks(t *testing.T) {
	for message, change := range map[string]func(*desired.Cluster){
		"web: there is no key to log in with": func(want *desired.Cluster) {
			want.Servers[0].Hetzner = &desired.HetznerServer{}
			want.Servers[0].SSH.Key = ""
		},
		"web: my-db has mode local": func(want *desired.Cluster) { want.Tasks[0].Local = true },
		"web: my-db uploads /, which is not a file": func(want *desired.Cluster) {
			want.Tasks[0].Uploads = []desired.Upload{{Source: "/"}}
		},
	} {
		f := newFixture(t)
		f.target.Key = f.newLoginKey()
		f.preflight.allowsLocal = false
		want := f.newCluster(f.newTask())
		change(want)

		_, err := f.preflight.checkWorker(t.Context(), f.checkRequest(want))
		require.ErrorContains(t, err, message)
		assert.Equal(t, failure.Permanent, failure.KindOf(err))
	}
}

func TestInspectionRendersWithPlaceholdersAndClaimsNothing(t *testing.T) {
	f := newFixture(t)
	f.useOpenSSH()
	want := f.newCluster(withSecret(f.newTask(files{"app.conf.tmpl": "{{ .Server.Name }} {{ .Op }} {{ .Params.key }}"})))
	inspect := func() protocol.InspectFinding {
		request := protocol.InspectHostsRequest{CheckWorkerRequest: f.checkRequest(want), To: 1, Upload: true}
		findings, err := f.inspector.inspectHosts(t.Context(), request)
		require.NoError(t, err)
		require.Len(t, findings, 1)
		return findings[0]
	}

	finding := inspect()
	assert.Equal(t, protocol.InspectPassed, finding.Result)
	assert.Contains(t, finding.Detail, "is not pinned yet")
	assert.Equal(t, "web install ***", f.read("shop/web/check/my-db/app.conf"))
	assert.NoFileExists(t, f.path("shop/web/owner"))

	want.Servers[0].Hetzner = &desired.HetznerServer{}
	assert.Equal(t, protocol.InspectSkipped, inspect().Result)
}
