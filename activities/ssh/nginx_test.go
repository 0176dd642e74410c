package ssh

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/nginx"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestNginxScriptOnBusyBox(t *testing.T) {
	ctx := t.Context()
	server := nginx.Start(t)
	program := peer.Find(t, "nginx")
	bin := t.TempDir()
	for _, applet := range strings.Fields("sh cat grep ln ls mkdir mv rm rmdir sed sleep") {
		require.NoError(t, os.Symlink(peer.Find(t, "busybox"), filepath.Join(bin, applet)))
	}
	t.Setenv("PATH", bin)

	n := Nginx{shell: shell.Shell{LocalDir: t.TempDir()}}
	settings := desired.Nginx{
		HTTPDir:   server.Dir + "/elsewhere",
		StreamDir: server.Dir + "/slipway-stream.d",
		MainDir:   server.Dir + "/modules-enabled",
		Command:   []string{program, "-c", server.Dir + "/nginx.conf"},
		PIDFile:   server.Dir + "/pid",
	}
	site := NginxSite{
		Target:   sshtarget.Target{Local: true},
		UID:      "u",
		Balancer: desired.Balancer{Name: "web", Port: 80, Protocol: desired.TCP, Nginx: settings},
	}
	path := func() string { return site.Balancer.NginxPaths()[0] }
	read := func() NginxFile {
		file, err := n.Read(ctx, site, path())
		require.NoError(t, err)
		return file
	}
	write := func(content string) error {
		_, err := n.Write(ctx, site, map[string]string{path(): content}, nil)
		return err
	}

	workers := server.Workers()
	require.NoError(t, write("# one\n"))
	assert.NotContains(t, server.Workers(), workers[0], "the old workers take no more connections")
	wantMessage := `the configuration failed its test, and the old one stays: unknown directive "nonsense" in `
	assert.Equal(t, wantMessage+path()+":1", failure.Message(write("nonsense;\n")))
	assert.Equal(t, NginxFile{Exists: true, Content: "# one\n", Running: true}, read())

	// This is how a host that lost power in mid-write comes back.
	require.NoError(t, os.WriteFile(server.Dir+"/slipway-stream.d/.slipway-web.conf.was", []byte("# before\n"), 0o600))
	assert.True(t, read().Unloaded)
	require.NoError(t, write("# slipway/uid=u slipway/epoch=1\n"))
	assert.False(t, read().Unloaded)
	_, err := n.Write(ctx, site, nil, []string{path()})
	require.NoError(t, err)
	assert.Empty(t, server.Files())

	require.NoError(t, os.WriteFile(server.Dir+"/modules-enabled/theirs.conf", []byte("stream {}\n"), 0o600))
	assert.ErrorContains(t, write("# one\n"), "in its stream block")
	site.Balancer.Protocol = desired.HTTP
	assert.ErrorContains(t, write("# one\n"), "set load_balancer.nginx.http_dir")
	site.Balancer.Nginx.Command = []string{"no-such-nginx"}
	assert.ErrorContains(t, write("# one\n"), "install nginx")
	assert.Empty(t, server.Files())
}
