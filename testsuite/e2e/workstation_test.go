package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

const token = "a-token-that-must-stay-out-of-history"

// workstation is an operator's machine: a home, a project folder and a state directory. Its methods write specs and
// tasks, run slipway, and read what has happened.
type workstation struct {
	t         *testing.T
	dir       string
	env       []string
	publicKey string
	// host is the existing host that @HOST@ and @SSH@ stand for.
	host *sshd.Server
	// certificate and namespace are those of an external Temporal that has them.
	certificate, namespace string
	// sharedNamespaces maps state directories to their namespaces in the shared Temporal. Copies share the map.
	sharedNamespaces *sync.Map
}

func newWorkstation(t *testing.T) *workstation {
	t.Helper()
	t.Parallel()
	w := &workstation{t: t, dir: t.TempDir(), sharedNamespaces: new(sync.Map)}
	w.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + w.path("home"),
		"SLIPWAY_STATE_DIR=" + w.path("state"),
		"SLIPWAY_ACTOR=tester",
		// The endpoint is never left to its default, so no mistake can reach the real API.
		"HCLOUD_ENDPOINT=http://127.0.0.1:1/v1",
	}

	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	w.publicKey = public
	w.write("id", private)
	w.write("trace/started", "")
	t.Cleanup(func() {
		peer.Await(t, "the embedded server to end", func() bool { return !w.embeddedServerRuns() })
		w.recordIfAsked()
	})
	return w
}

// withHost returns a workstation with one real sshd, which any number of servers can share.
func withHost(t *testing.T) *workstation {
	t.Helper()
	w := newWorkstation(t)
	w.startHost()
	return w
}

func (w *workstation) startHost(config ...string) { w.host = sshd.Start(w.t, w.publicKey, config...) }

// withCloud returns a workstation with a project in the Hetzner stand-in, the stand-in, and a client for it.
func withCloud(t *testing.T, options hcloudsim.Options) (*workstation, *hcloudsim.Cloud, *hcloud.Client) {
	t.Helper()
	w := newWorkstation(t)
	options.Dir = t.TempDir()
	cloud := hcloudsim.New(options)
	api := httptest.NewServer(cloud)
	t.Cleanup(func() {
		api.Close()
		require.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations(), "against Hetzner's OpenAPI file")
	})
	w.env = append(w.env, "HCLOUD_ENDPOINT="+api.URL+"/v1", "HCLOUD_TOKEN="+token)
	return w, cloud, hcloud.NewClient(hcloud.WithEndpoint(api.URL+"/v1"), hcloud.WithToken(token))
}

// with returns the same workstation with more environment variables.
func (w *workstation) with(env ...string) *workstation {
	changed := *w
	changed.env = slices.Concat(w.env, env)
	return &changed
}

// getenv returns the value that the workstation's commands see for a variable, which is the last one set.
func (w *workstation) getenv(name string) string {
	for _, variable := range slices.Backward(w.env) {
		value, found := strings.CutPrefix(variable, name+"=")
		if found {
			return value
		}
	}
	return ""
}

func (w *workstation) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workstation) write(name, content string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w *workstation) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(content)
}

// spec writes cluster.yaml for a cluster named shop. In the body, @HOST@ stands for the address of the workstation's
// host, and @SSH@ for the settings that log in to it.
func (w *workstation) spec(body string) {
	w.t.Helper()
	if !strings.Contains(body, "\nssh:") {
		body += "\nssh: {@SSH@}\n"
	}
	ssh := "key: id, port: 2222"
	ip := ""
	if w.host != nil {
		ssh = fmt.Sprintf("key: id, user: %s, port: %d, work_dir: %q", w.host.User, w.host.Port, w.path("work"))
		ip = w.host.IP
	}
	placeholders := strings.NewReplacer("@SSH@", ssh, "@HOST@", "address: "+ip)
	w.write("cluster.yaml", "name: shop\n"+placeholders.Replace(body))
}

// task writes a task whose install script records its start. In the body, $T is the trace folder, and "hold NAME" waits
// until the test calls release with that name.
func (w *workstation) task(name, body string) {
	w.t.Helper()
	w.write("tasks/"+name+"/install.sh", w.script("", body))
}

// operations gives a task a script for each operation, which records its start as SERVER/TASK:OP.
func (w *workstation) operations(task, body string, operations ...string) {
	w.t.Helper()
	for _, operation := range operations {
		w.write("tasks/"+task+"/"+operation+".sh", w.script(":$SLIPWAY_OP", body))
	}
}

// startedBy runs slipway, checks its exit status, and returns the scripts that it has started.
func (w *workstation) startedBy(status int, args ...string) []string {
	w.t.Helper()
	before := len(w.started())
	w.start(args...).exits(status)
	return w.started()[before:]
}

// script puts the definitions of $T and hold before a body, and a line that records the start as SERVER/TASK and the
// suffix.
func (w *workstation) script(suffix, body string) string {
	return fmt.Sprintf(`T='%s'
hold() { until [ -e "$T/$1" ] || [ ! -d "$T" ]; do sleep 0.05; done; }
echo "$SLIPWAY_SERVER/$SLIPWAY_TASK%s" >>"$T/started"
%s
`, w.path("trace"), suffix, body)
}

// tasks writes tasks that only record their start.
func (w *workstation) tasks(names ...string) {
	for _, name := range names {
		w.task(name, "")
	}
}

// release creates a file in the trace folder. Scripts wait for it with hold, or test whether it exists.
func (w *workstation) release(name string) { w.write("trace/"+name, "") }

// started lists the scripts that have started, as SERVER/TASK, in order.
func (w *workstation) started() []string { return strings.Fields(w.read("trace/started")) }

func (w *workstation) awaitStart(scripts ...string) {
	w.t.Helper()
	for _, script := range scripts {
		peer.Await(w.t, script+" to start", func() bool { return slices.Contains(w.started(), script) })
	}
}

// awaitPID returns the process ID that a script writes to a file in the trace folder.
func (w *workstation) awaitPID(name string) (pid int) {
	w.t.Helper()
	peer.Await(w.t, name, func() bool {
		content, _ := os.ReadFile(w.path("trace/" + name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	return pid
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func (w *workstation) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(w.t.Context(), program, args...)
	command.Dir = w.dir
	command.Env = slices.Concat(w.sharedVariables(), w.env)
	return command
}

func binary(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// start starts slipway, and does not wait for it.
func (w *workstation) start(args ...string) *process {
	w.t.Helper()
	return startProcess(w.t, w.command(binary("slipway"), args...))
}

// ok runs slipway, and checks that it succeeds.
func (w *workstation) ok(args ...string) *process {
	w.t.Helper()
	return w.start(args...).exits(0)
}

// fails runs slipway, and checks that it exits with status 1.
func (w *workstation) fails(args ...string) *process {
	w.t.Helper()
	return w.start(args...).exits(1)
}

// server is a running slipway server or slipway worker, with the addresses that it has printed.
type server struct {
	*process
	Address, Web, Metrics, Enroll string
}

// serveEmbedded starts slipway server. It is for tests that stop or kill it, or look into the state directory.
// Others use serve.
func (w *workstation) serveEmbedded(flags ...string) server {
	w.t.Helper()
	p := w.start(append([]string{"server", "--json"}, flags...)...)
	return describeServer(p.prints(`"state_dir"`, "\n}"))
}

// describeServer reads what slipway server or slipway worker has printed once it is ready.
func describeServer(p *process) server {
	s := decode[struct{ Address, Web, Metrics, Enroll string }](p)
	return server{process: p, Address: s.Address, Web: s.Web, Metrics: s.Metrics, Enroll: s.Enroll}
}

// embeddedServerRuns reports whether an embedded server holds the lock of the state directory.
func (w *workstation) embeddedServerRuns() bool {
	lock, err := os.Open(w.path("state/server.lock"))
	if err != nil {
		return false
	}
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// These types are written out, and not shared with the product, so that a renamed field fails a test.
type (
	status struct {
		Cluster    string         `json:"cluster"`
		UID        string         `json:"uid"`
		Generation int            `json:"generation"`
		Destroyed  bool           `json:"destroyed"`
		LastRun    run            `json:"last_run"`
		Servers    []serverStatus `json:"servers"`
	}
	run struct {
		Number      int            `json:"run"`
		Operation   string         `json:"operation"`
		State       string         `json:"state"`
		RequestedBy string         `json:"requested_by"`
		Error       string         `json:"error"`
		Totals      map[string]int `json:"totals"`
	}
	serverStatus struct {
		Name          string       `json:"name"`
		ProviderState string       `json:"provider_state"`
		State         string       `json:"state"`
		ProviderID    int64        `json:"provider_id"`
		PublicIP      string       `json:"public_ip"`
		HostKey       string       `json:"host_key"`
		Dropped       bool         `json:"dropped"`
		Tasks         []taskStatus `json:"tasks"`
	}
	taskStatus struct {
		Name        string `json:"name"`
		State       string `json:"state"`
		Attempts    int    `json:"attempts"`
		Operation   string `json:"operation"`
		Profile     string `json:"profile"`
		RequestedBy string `json:"requested_by"`
		Source      string `json:"source"`
		Reason      string `json:"reason"`
		StartedAt   string `json:"started_at"`
		EndedAt     string `json:"ended_at"`
	}
)

func (w *workstation) status() status {
	w.t.Helper()
	return decode[status](w.ok("status", "--json"))
}

// taskStates lists every task as "SERVER/TASK STATE ATTEMPTS".
func (w *workstation) taskStates() (states []string) {
	w.t.Helper()
	for _, server := range w.status().Servers {
		for _, task := range server.Tasks {
			states = append(states, fmt.Sprintf("%s/%s %s %d", server.Name, task.Name, task.State, task.Attempts))
		}
	}
	return states
}

func (w *workstation) runs() []run {
	w.t.Helper()
	return decode[struct{ Runs []run }](w.ok("history", "--json")).Runs
}
