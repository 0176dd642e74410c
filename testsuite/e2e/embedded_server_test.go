package e2e

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/peer"
)

// listeningPorts returns the TCP ports that a process listens on.
func listeningPorts(t *testing.T, pid int) (ports []int) {
	t.Helper()
	table, err := os.ReadFile("/proc/net/tcp")
	require.NoError(t, err)
	table6, _ := os.ReadFile("/proc/net/tcp6") // A kernel may have no IPv6.
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		inode, isSocket := strings.CutPrefix(strings.TrimSuffix(target, "]"), "socket:[")
		if !isSocket {
			continue
		}
		listeningRow := regexp.MustCompile(`: (\w+):(\w+) \S+ 0A( +\S+){5} ` + inode + ` `)
		found := listeningRow.FindSubmatch(slices.Concat(table, table6))
		if found != nil {
			require.Equal(t, "0100007F", string(found[1]), "it listens on loopback only")
			port, _ := strconv.ParseInt(string(found[2]), 16, 32)
			ports = append(ports, int(port))
		}
	}
	return ports
}

func TestTheEmbeddedServerIsPrivate(t *testing.T) {
	w := withHost(t)
	server := w.serveEmbedded()
	w.spec("servers: {a: {@HOST@}}")
	assert.NotContains(t, w.ok("apply", "--yes").output(), server.Web, "the link stays out of logs")
	own, err := statedir.Dir(w.path("state")).Certificate()
	require.NoError(t, err)
	theirs, err := statedir.Dir(t.TempDir()).Certificate()
	require.NoError(t, err)
	link, err := url.Parse(server.Web)
	require.NoError(t, err)

	// Any gRPC response, even one that refuses the method, shows that the connection was accepted.
	reaches := func(address string, with credentials.TransportCredentials) bool {
		connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(with))
		require.NoError(t, err)
		defer connection.Close()
		service := workflowservice.NewWorkflowServiceClient(connection)
		_, err = service.GetSystemInfo(t.Context(), &workflowservice.GetSystemInfoRequest{})
		return grpcstatus.Code(err) != codes.Unavailable
	}
	foreignCertificate := &tls.Config{
		InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &theirs.TLS.Certificates[0], nil
		},
	}
	ports := listeningPorts(t, server.command.Process.Pid)
	require.GreaterOrEqual(t, len(ports), 4)
	for _, port := range ports {
		address := hostPort("127.0.0.1", port)
		if address != link.Host {
			assert.True(t, reaches(address, credentials.NewTLS(own.TLS)), address)
			assert.False(t, reaches(address, insecure.NewCredentials()), address)
			assert.False(t, reaches(address, credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})), address)
			assert.False(t, reaches(address, credentials.NewTLS(foreignCertificate)), address)
		}
	}

	const api = "/api/v1/namespaces/default/workflows/cluster%2Fshop"
	assert.Contains(t, get(t, server.Web+api), "cluster/shop")
	for _, path := range []string{"/", api, link.Path[:len(link.Path)-1] + api, link.Path + "x" + api} {
		assert.Contains(t, responseFrom(http.DefaultClient, "http://"+link.Host+path), "failed: 401", path)
	}
	for _, name := range []string{"tls.pem", "server.json"} {
		info, err := os.Stat(w.path("state/" + name))
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), info.Mode())
	}
}

func TestABackupRestoresTheState(t *testing.T) {
	w := withHost(t).with("SLIPWAY_BACKUP_PASSPHRASE=correct horse")
	server := w.serveEmbedded()
	w.task("db", `echo kept-secret >"$SLIPWAY_SECRET_OUTPUTS/dsn"`)
	w.task("app", `[ "$PARAM_DSN" = kept-secret ]`)
	w.spec("servers: {a: {@HOST@, tasks: [db]}}")
	w.ok("apply", "--yes")
	w.ok("server", "rotate-key")
	w.ok("apply", "--yes")
	w.shell(documented(t, "reference/operating", "Backups")).exits(0).prints("completed")
	assert.NotContains(t, w.read("state.age"), "AGE-SECRET-KEY")
	w.fails("server", "backup", "state.age").prints("--force")
	w.fails("server", "restore", "state.age").prints("has state already")
	w.fails("server", "restore", "state.age", "--force").prints("slipway server stop")
	w.ok("server", "stop")
	server.exits(0)
	w.fails("server", "status").prints("No server runs")

	backup := w.read("state.age")
	w.write("cut.age", backup[:len(backup)-20])
	w.fails("server", "restore", "cut.age", "--force").prints("not a whole backup")
	w.ok("server", "restore", "state.age", "--force").prints("replaced-")
	w.edit("[db]", "[db, {name: app, params: {dsn: {output: db.dsn}}}]")
	assert.Equal(t, []string{"a/app"}, w.startedBy(0, "apply", "--yes"),
		"what was sealed before the rotation still opens")
}

func TestAFullDiskUnderTheStateDirectory(t *testing.T) {
	if os.Getuid() != 0 {
		peer.Skip(t, "a file system of its own for the state directory needs root")
	}
	w := withHost(t)
	// There must be enough work after the disk is full to use up the room that the database has within its files.
	tasks := []string{"slow"}
	want := []string{"a/slow"}
	for i := range 60 {
		tasks = append(tasks, fmt.Sprint("t", i))
		want = append(want, fmt.Sprint("a/t", i))
	}
	w.tasks(tasks...)
	w.task("slow", "hold full")
	w.spec("\nservers: {a: {@HOST@, tasks: [" + strings.Join(tasks, ", ") + "]}}")
	// The mount is in a namespace of the script's own, so it ends with the script.
	script := `mkdir state && mount -t tmpfs -o size=32m none state || exit
"$0" apply --yes 2>trace/stderr & apply=$!
until grep -q slow trace/started; do sleep 0.1; done
cat /dev/zero >state/filler 2>/dev/null
touch trace/full
until grep -q "no space left" trace/stderr; do sleep 0.1; done
kill $apply; wait $apply
"$0" status
rm state/filler
"$0" apply --yes && "$0" status --json`
	startProcess(t, w.command("unshare", "--mount", "sh", "-c", script, binary("slipway"))).exits(0).
		prints(`"state": "active"`)
	assert.Equal(t, want, w.started())
}
