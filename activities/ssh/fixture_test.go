package ssh

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
	"github.com/slipway/slipway/testsuite/sshd"
)

// fakeTemporal has the part of a Temporal client that the activities use: stored blobs, and queries.
type fakeTemporal struct {
	client.Client

	mutex sync.Mutex
	// inputs and results are by workflow ID.
	inputs  map[string]*common.Payloads
	results map[string]any
}

// setState makes every query of a workflow return the value.
func (f *fakeTemporal) setState(workflowID string, value any) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.results[workflowID] = value
}

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	result, found := f.results[id]
	if !found {
		return nil, serviceerror.NewNotFound(id)
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(result)
	return client.NewValue(payloads), err
}

func (f *fakeTemporal) SignalWithStartWorkflow(
	_ context.Context, id, _ string, _ any, _ client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(args...)
	f.inputs[id] = payloads
	return nil, err
}

func (f *fakeTemporal) GetWorkflowHistory(
	_ context.Context, id, _ string, _ bool, _ enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return startedEvent{input: f.inputs[id]}
}

// startedEvent is the start of a workflow's history. Without an input, the workflow does not exist.
type startedEvent struct{ input *common.Payloads }

func (startedEvent) HasNext() bool { return true }

func (s startedEvent) Next() (*history.HistoryEvent, error) {
	if s.input == nil {
		return nil, serviceerror.NewNotFound("no such workflow")
	}
	return &history.HistoryEvent{Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{Input: s.input},
	}}, nil
}

// fixture is a worker's activities, with the cluster shop and its one server web.
type fixture struct {
	activities
	t        *testing.T
	temporal *fakeTemporal
	// dir is a scratch folder. Scripts have it as $PARAM_DIR.
	dir string
	// target is the server's host. It starts as the worker itself, with the work directory DIR/shop/web.
	target sshtarget.Target
	// secrets are the cluster's, by name.
	secrets map[string]string
	// loginKey is the public half of the key with which the worker logs in to a remote target.
	loginKey string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	key, err := seal.NewKey()
	require.NoError(t, err)
	temporal := &fakeTemporal{inputs: map[string]*common.Payloads{}, results: map[string]any{}}

	// The name of the folder tests the scripts' quoting.
	dir := filepath.Join(t.TempDir(), "it's a $dir")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "shop/web"), 0o700))
	options := Options{
		Keyring:       sshconn.Keyring{Key: key},
		LocalDir:      dir,
		BatchLimiter:  NewBatchLimiter(),
		Confirmations: NewPendingConfirmations(),
	}
	return &fixture{
		activities: newActivities(temporal, blob.NewStore(temporal), options),
		t:          t,
		temporal:   temporal,
		dir:        dir,
		target:     sshtarget.Target{Local: true, Dir: "shop/web"},
		secrets:    map[string]string{"env:KEY": "the-secret"},
	}
}

// onEachShell runs a test under each shell that is installed, and once more without setsid. The scripts find only the
// programs that they may rely on.
func onEachShell(t *testing.T, test func(t *testing.T, f *fixture)) {
	for _, variant := range []string{"sh", "bash", "busybox", "sh without setsid"} {
		t.Run(variant, func(t *testing.T) {
			bin := t.TempDir()
			require.NoError(t, os.Symlink(peer.Find(t, strings.Fields(variant)[0]), bin+"/sh"))
			for _, program := range strings.Fields("tar mkdir rm mv cp sleep tail head wc grep cat setsid") {
				if !strings.HasSuffix(variant, "without "+program) {
					require.NoError(t, os.Symlink(peer.Find(t, program), bin+"/"+program))
				}
			}
			t.Setenv("PATH", bin)
			test(t, newFixture(t))
		})
	}
}

func (f *fixture) newLoginKey() sshtarget.LoginKey {
	private, public, err := simhost.NewKey()
	require.NoError(f.t, err)
	f.loginKey = public
	return sshtarget.LoginKey{Private: f.seal(private)}
}

// useOpenSSH moves the server to a real sshd on loopback. Its work directory stays the same.
func (f *fixture) useOpenSSH() *sshd.Server {
	key := f.newLoginKey()
	server := sshd.Start(f.t, f.loginKey)
	f.target = sshtarget.Target{
		Hop: sshtarget.Hop{Address: server.IP, Port: server.Port, User: server.User, Key: key},
		Dir: f.path("shop/web"),
	}
	return server
}

// useSimulatedHost moves the server to a simulated machine, whose system folders are in a scratch folder.
func (f *fixture) useSimulatedHost(config simhost.Config) *simhost.Machine {
	address, port := sshd.Address()
	hop := sshtarget.Hop{Address: address, Port: port, User: "deploy", Key: f.newLoginKey()}
	userData, err := cloudinit.UserData(cloudinit.Settings{User: hop.User, Port: hop.Port, LoginKey: f.loginKey})
	require.NoError(f.t, err)

	config.Root = filepath.Join(f.t.TempDir(), "machine")
	config.IP = address
	config.UserData = userData
	machine, err := simhost.New(config)
	require.NoError(f.t, err)
	f.t.Cleanup(machine.PowerOff)
	require.NoError(f.t, machine.PowerOn())

	f.target = sshtarget.Target{Hop: hop, Dir: "/var/lib/slipway/shop/web"}
	return machine
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

// read returns a file in the scratch folder, or "" if there is none.
func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(f.path(name))
	return string(content)
}

func (f *fixture) write(name, content string) {
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(content), 0o600))
}

func (f *fixture) seal(value string) seal.Sealed {
	sealed, err := f.store.key.Recipient().Seal([]byte(value))
	require.NoError(f.t, err)
	return sealed
}

func (f *fixture) open(sealed seal.Sealed) string {
	value, err := f.store.open(sealed)
	require.NoError(f.t, err)
	return value
}

func (f *fixture) putBlob(content []byte) digest.Digest {
	stored, err := f.store.blobs.Put(f.t.Context(), "shop", content)
	require.NoError(f.t, err)
	return stored
}

func (f *fixture) putJSON(value any) digest.Digest {
	encoded, err := json.Marshal(value)
	require.NoError(f.t, err)
	return f.putBlob(encoded)
}

func (f *fixture) putCredentials() digest.Digest {
	credentials := protocol.Credentials{
		Keys:    map[string]sshtarget.LoginKey{"login": f.target.Key},
		Secrets: map[string]seal.Sealed{},
	}
	for name, value := range f.secrets {
		credentials.Secrets[name] = f.seal(value)
	}
	return f.putJSON(credentials)
}

// files is the content of a task's folder, by name.
type files map[string]string

// newTask returns the task my-db with a part for each folder. It has the parameter dir.
func (f *fixture) newTask(folders ...files) desired.Task {
	task := desired.Task{
		Name:        "my-db",
		RenamedFrom: "old",
		Work:        dag.Work{Operation: op.Install, Content: "v2"},
		Policy:      dag.Policy{Timeout: text.Duration(5 * time.Minute)},
		Probe:       desired.TaskProbe{ScriptTimeout: text.Duration(5 * time.Minute)},
		Params:      []desired.Param{{Name: "dir", Value: f.dir}},
	}
	for _, folder := range folders {
		part := desired.Part{Folder: "tasks/my-db"}
		var packed []taskdir.File
		for name, content := range folder {
			file := taskdir.File{Name: name, Mode: 0o755, Content: []byte(content)}
			packed = append(packed, file)
			part.Ops = append(part.Ops, op.Op(strings.TrimSuffix(file.HostPath(), ".sh")))
		}
		archive, err := taskdir.Archive(packed)
		require.NoError(f.t, err)
		part.Archive = f.putBlob(archive)
		task.Parts = append(task.Parts, part)
	}
	return task
}

// withSecret adds the parameter key, whose value is "the-secret".
func withSecret(task desired.Task) desired.Task {
	task.Params = append(task.Params, desired.Param{Name: "key", Secret: "env:KEY"})
	return task
}

// newCluster returns a desired state in which the server has the task.
func (f *fixture) newCluster(task desired.Task) *desired.Cluster {
	host := desired.Host{Name: "web", Role: "worker", Address: f.target.Address}
	host.SSH.Login = desired.Login{User: f.target.User, Port: f.target.Port, Key: "login"}
	host.SSH.WorkDir = f.dir
	return &desired.Cluster{
		Format:  desired.Format,
		Name:    "shop",
		Servers: []desired.Server{{Host: host, Tasks: []int{0}}},
		Tasks:   []desired.Task{task},
	}
}

// refTo stores a task and the cluster's secrets.
func (f *fixture) refTo(task desired.Task, operation op.Op) protocol.TaskRef {
	stored := f.putJSON(f.newCluster(task))
	return protocol.TaskRef{
		Cluster: "shop",
		Server:  "web",
		Task:    task.Name,
		Op:      operation,
		Origin:  ledger.Origin{Desired: stored, Credentials: f.putCredentials()},
		Desired: stored,
		Nonce:   "nonce",
	}
}

// newAttempt returns an attempt as a workflow first sends it. Its ID is TASK/NUMBER.
func (f *fixture) newAttempt(number string, operation op.Op, task desired.Task) protocol.Attempt {
	return protocol.Attempt{
		TaskRef:             f.refTo(task, operation),
		ID:                  task.Name + "/" + number,
		Mode:                protocol.StartAttempt,
		Fresh:               true,
		AttemptsDirPrepared: true,
		ChecksMarker:        true,
		RunWorkflowID:       "run",
		Target:              f.target,
	}
}

// scriptAttempt is newAttempt for a task that has only the operation's script.
func (f *fixture) scriptAttempt(number string, operation op.Op, script string) protocol.Attempt {
	return f.newAttempt(number, operation, f.newTask(files{operation.Script(): script}))
}

// setLedger gives the server a ledger with these entries.
func (f *fixture) setLedger(entries ...ledger.Entry) {
	f.temporal.setState(protocol.ServerID("shop", "web"), protocol.ServerState{Ledger: ledger.Ledger{Entries: entries}})
}

// runOnce runs one try of the activity RunScript. A failed script is no error, because the outcome says so.
func (f *fixture) runOnce(ctx context.Context, attempt protocol.Attempt) (outcome ledger.Outcome, err error) {
	run := func(activityCtx context.Context) error {
		activityCtx, cancel := context.WithCancel(activityCtx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		outcome, err = f.runner.runScript(activityCtx, attempt, new(atomic.Bool))
		return nil
	}

	var suite testsuite.WorkflowTestSuite
	env := suite.NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: "run"})
	_, envErr := env.ExecuteActivity("run")
	assert.NoError(f.t, envErr)

	if failure.KindOf(err) == failure.ScriptFailed {
		return failure.DetailOf[ledger.Outcome](err), nil
	}
	return outcome, err
}

// run is runOnce, and attaches again after a lost session, as Temporal would.
func (f *fixture) run(attempt protocol.Attempt) ledger.Outcome {
	outcome, err := f.runOnce(f.t.Context(), attempt)
	if err != nil && failure.KindOf(err) == "" {
		attempt.Fresh = false
		attempt.SeenOnHost = true
		outcome, err = f.runOnce(f.t.Context(), attempt)
	}
	assert.NoError(f.t, err)
	return outcome
}

func (f *fixture) runInBackground(attempt protocol.Attempt) <-chan ledger.Outcome {
	outcome := make(chan ledger.Outcome, 1)
	go func() { outcome <- f.run(attempt) }()
	return outcome
}

// retried returns the attempt as any later try or activity has it.
func retried(attempt protocol.Attempt, mode protocol.AttemptMode) protocol.Attempt {
	attempt.Fresh = false
	attempt.Mode = mode
	return attempt
}

// blockingScript logs its start and its end to the file ran, and in between waits for the file go.
const blockingScript = `echo start >>"$PARAM_DIR/ran"
until [ -e "$PARAM_DIR/go" ] || [ ! -d "$PARAM_DIR" ]; do sleep 0.05; done
echo end >>"$PARAM_DIR/ran"`

// awaitStart waits until a script has written to the file ran, and its supervisor has recorded its process.
func (f *fixture) awaitStart(attempt protocol.Attempt) {
	peer.Await(f.t, "the script to start", func() bool {
		return strings.HasSuffix(f.read("ran"), "\n") && f.read("shop/web/attempts/"+attempt.ID+"/leader") != ""
	})
}

func awaitExit(t *testing.T, pid string) {
	peer.Await(t, "a process to exit", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}
