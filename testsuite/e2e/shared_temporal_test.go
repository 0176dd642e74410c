package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/recordings"
	"github.com/slipway/slipway/testsuite/sshd"
)

// embeddedVariable makes every test use an embedded Temporal of its own, as a lone operator does.
const embeddedVariable = "SLIPWAY_TEST_EMBEDDED"

// sharedTemporal is the one Temporal of all tests that neither kill Temporal nor test the embedded server.
// Each state directory of each test gets a namespace in it.
type sharedTemporal struct {
	once       sync.Once
	startErr   error
	address    string
	command    *exec.Cmd
	client     client.Client
	namespaces atomic.Int32
}

//nolint:gochecknoglobals // It outlives the tests, and TestMain stops it.
var shared sharedTemporal

func (s *sharedTemporal) start() error {
	ip, _ := sshd.Address()
	s.address = ip + ":7233"
	s.command = exec.CommandContext(context.Background(), binary("testtemporal"), "-ip", ip)
	s.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := s.command.Start(); err != nil {
		return err
	}

	connected := func(ctx context.Context) (bool, error) {
		connection, err := client.DialContext(ctx, client.Options{HostPort: s.address, Logger: discardLogger()})
		s.client = connection
		return err == nil, nil
	}
	return wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, 5*time.Minute, true, connected)
}

func (s *sharedTemporal) stop() {
	if s.command == nil || s.command.Process == nil {
		return
	}
	_ = s.command.Process.Kill()
	_ = s.command.Wait()
}

// serve starts a long-running worker for the workstation's state directory, in a new namespace of the shared Temporal.
// From then on, every command with that state directory goes to that namespace.
func (w *workstation) serve(flags ...string) server {
	w.t.Helper()
	// Histories are recorded from the embedded server's database.
	if os.Getenv(embeddedVariable) != "" || os.Getenv(recordings.Variable) != "" {
		return w.serveEmbedded(flags...)
	}
	require.NoFileExists(w.t, w.stateDir()+"/temporal.db", "this state is in an embedded Temporal; use serveEmbedded")
	_, served := w.sharedNamespaces.LoadOrStore(w.stateDir(), w.newSharedNamespace())
	require.False(w.t, served, "this state has a worker already")

	worker := w.start(append([]string{"worker", "--allow-local", "--json"}, flags...)...)
	return describeServer(worker.prints(`"namespace"`, "\n}"))
}

// serveNewState returns the same workstation with an empty state directory, which has a worker of its own. That is the
// position of an operator who has lost the state, or who has never had it.
func (w *workstation) serveNewState(name string) *workstation {
	w.t.Helper()
	other := w.with("SLIPWAY_STATE_DIR=" + w.path(name))
	other.serve()
	return other
}

func (w *workstation) newSharedNamespace() string {
	w.t.Helper()
	shared.once.Do(func() { shared.startErr = shared.start() })
	require.NoError(w.t, shared.startErr)

	name := fmt.Sprintf("test-%d", shared.namespaces.Add(1))
	service := shared.client.WorkflowService()
	_, err := service.RegisterNamespace(w.t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace:                        name,
		WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	require.NoError(w.t, err)
	peer.Await(w.t, "namespace "+name, func() bool {
		_, err := service.CountWorkflowExecutions(w.t.Context(), &workflowservice.CountWorkflowExecutionsRequest{
			Namespace: name,
		})
		return err == nil
	})

	// Temporal runs a worker of its own for every namespace that is not deleted.
	w.t.Cleanup(func() {
		_, err := service.UpdateNamespace(context.Background(), &workflowservice.UpdateNamespaceRequest{
			Namespace:  name,
			UpdateInfo: &namespace.UpdateNamespaceInfo{State: enums.NAMESPACE_STATE_DELETED},
		})
		assert.NoError(w.t, err)
	})
	return name
}

// stateDir returns the state directory that the workstation's commands use.
func (w *workstation) stateDir() string { return w.getenv("SLIPWAY_STATE_DIR") }

// sharedNamespace returns the namespace of the workstation's state, or "" if that is not in the shared Temporal.
func (w *workstation) sharedNamespace() string {
	name, found := w.sharedNamespaces.Load(w.stateDir())
	if !found {
		return ""
	}
	return name.(string)
}

// sharedVariables are the settings that send a command to the workstation's namespace, if it has one.
func (w *workstation) sharedVariables() []string {
	if w.sharedNamespace() == "" {
		return nil
	}
	return []string{"TEMPORAL_ADDRESS=" + shared.address, "TEMPORAL_NAMESPACE=" + w.sharedNamespace()}
}
