// Package nginx runs a real nginx for a test, as the current user, with directories laid out like Debian's.
package nginx

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

const config = `daemon off;
worker_processes 2;
pid "DIR/pid";
error_log "DIR/error.log";
include "DIR/modules-enabled/*.conf";
events {}
http {
	access_log off;
	client_body_temp_path "DIR/tmp";
	proxy_temp_path "DIR/tmp";
	fastcgi_temp_path "DIR/tmp";
	scgi_temp_path "DIR/tmp";
	uwsgi_temp_path "DIR/tmp";
	include "DIR/conf.d/*";
}
`

// Server is one nginx.
type Server struct {
	Dir string

	t       testing.TB
	program string
	process *exec.Cmd
}

// Start starts an nginx that does not listen on any port yet.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Dir: filepath.Join(t.TempDir(), "it's nginx"), t: t, program: peer.Find(t, "nginx")}
	for _, folder := range []string{"modules-enabled", "conf.d"} {
		require.NoError(t, os.MkdirAll(filepath.Join(s.Dir, folder), 0o700))
	}
	require.NoError(t, os.WriteFile(s.Dir+"/nginx.conf", []byte(strings.ReplaceAll(config, "DIR", s.Dir)), 0o600))
	require.NoError(t, os.WriteFile(s.Dir+"/modules-enabled/50-mod-stream.conf", []byte(s.loadStream()), 0o600))
	t.Cleanup(s.Stop)
	s.Resume()
	return s
}

// loadStream returns the directive that loads the stream module, or "" if this nginx has the module built in.
func (s *Server) loadStream() string {
	built, err := exec.CommandContext(s.t.Context(), s.program, "-V").CombinedOutput()
	require.NoError(s.t, err)
	if strings.Contains(string(built), "--with-stream ") {
		return ""
	}
	const module = "/usr/lib/nginx/modules/ngx_stream_module.so"
	for _, root := range []string{filepath.Join(filepath.Dir(s.program), "../debian/libnginx-mod-stream"), ""} {
		_, err := os.Stat(root + module)
		if err == nil {
			return fmt.Sprintf("load_module %q;\n", root+module)
		}
	}
	peer.Skip(s.t, "nginx has no stream module")
	return ""
}

// Resume starts a stopped server.
func (s *Server) Resume() {
	s.t.Helper()
	//nolint:noctx // A context would kill only the master process, and leave its workers running.
	s.process = exec.Command(s.program, "-c", s.Dir+"/nginx.conf")
	require.NoError(s.t, s.process.Start())
	peer.Await(s.t, "nginx to start its workers", func() bool { return len(s.Workers()) == 2 })
}

// Stop ends the server.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGTERM)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Workers returns the /proc directories of the worker processes. Every reload replaces them.
func (s *Server) Workers() (workers []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		title, _ := os.ReadFile(process + "/cmdline")
		if strings.TrimRight(string(title), "\x00 ") != "nginx: worker process" {
			continue
		}
		status, _ := os.ReadFile(process + "/status")
		if strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", s.process.Process.Pid)) {
			workers = append(workers, process)
		}
	}
	return workers
}

// Settings returns the value of load_balancer.nginx with which a spec uses this server.
func (s *Server) Settings() string {
	const settings = `{command: [%q, -c, "%[2]s/nginx.conf"], pid_file: "%[2]s/pid", http_dir: "%[2]s/conf.d", ` +
		`stream_dir: "%[2]s/slipway-stream.d", main_dir: "%[2]s/modules-enabled"}`
	return fmt.Sprintf(settings, s.program, s.Dir)
}

// Files returns the files and directories that Slipway has added to the configuration.
func (s *Server) Files() (names []string) {
	for _, pattern := range []string{"/slipway*", "/*/slipway*", "/*/.slipway*"} {
		found, _ := filepath.Glob(s.Dir + pattern)
		for _, path := range found {
			names = append(names, strings.TrimPrefix(path, s.Dir+"/"))
		}
	}
	return names
}
