package kubernetes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const pluginKubeconfig = `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: no-such-program}}}]
`

// fromOutput takes the kubeconfig from the node task of a server or, by default, of any control plane.
func fromOutput(server string) desired.Cluster {
	output := &desired.OutputRef{Server: server, Task: "kubeadm", Name: "kubeconfig"}
	return desired.Cluster{Kubernetes: &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{Output: output}}}
}

// addControlPlane adds a server whose node task ran in the given year, and wrote one secret output.
func (f *fixture) addControlPlane(name string, year int, output, value string) {
	entry := ledger.Entry{Task: "kubeadm"}
	entry.Outputs = putJSON(f, protocol.Outputs{Secrets: map[string]seal.Sealed{output: f.seal(value)}})
	entry.Last.StartedAt = time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)

	server := protocol.ServerState{Name: name}
	server.Host = desired.Host{Role: desired.RoleControlPlane, Node: &desired.KubeadmNode{Name: name, Task: "kubeadm"}}
	server.Entries = []ledger.Entry{entry}
	f.addServer(server)
}

func TestAClusterWithoutAKubeconfigSaysWhatIsMissing(t *testing.T) {
	for want, arrange := range map[string]func(*fixture){
		"cluster shop has not been applied": func(*fixture) {},
		"the spec names no kubeconfig":      func(f *fixture) { f.commit(desired.Cluster{}, protocol.Credentials{}) },
		"the secret kubeconfig has not been stored": func(f *fixture) {
			settings := &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{}}
			f.commit(desired.Cluster{Kubernetes: settings}, protocol.Credentials{})
		},
		"no control plane has written a kubeconfig": func(f *fixture) { f.commit(fromOutput(""), protocol.Credentials{}) },
		`did you mean "kubeconfg"?`: func(f *fixture) {
			f.addControlPlane("cp-1", 2030, "kubeconfg", "x")
			f.commit(fromOutput("cp-1"), protocol.Credentials{})
		},
		"the Kubernetes API is reached through edge": func(f *fixture) {
			settings := &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{}, ThroughServer: "edge"}
			notCreated := desired.Server{Host: desired.Host{Name: "edge", Hetzner: &desired.HetznerServer{}}}
			f.commit(desired.Cluster{Kubernetes: settings, Servers: []desired.Server{notCreated}}, f.credentials("x"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			arrange(f)
			lastApplied := protocol.KubeRef{Cluster: clusterName}

			labels, err := f.gates.compareNodeLabels(t.Context(), protocol.NodeLabelsRequest{KubeRef: lastApplied})
			require.NoError(t, err)
			assert.True(t, labels.NoKubeconfig)
			assert.Contains(t, labels.Unknown, want)

			_, err = f.nodes.listNodes(t.Context(), clusterName)
			assert.Equal(t, failure.Permanent, failure.KindOf(err), "waiting does not bring a kubeconfig")

			results, err := Prober{f.connector}.Probe(t.Context(), lastApplied, []protocol.WorkloadProbe{{}})
			require.NoError(t, err)
			assert.Empty(t, results)
		})
	}
}

func TestPrepareConvergence(t *testing.T) {
	f := newFixture(t)

	prepared, err := f.gates.prepareConvergence(t.Context(), f.commit(desired.Cluster{}, protocol.Credentials{}))
	require.NoError(t, err)
	assert.Nil(t, prepared.StateMachine)

	ref := f.commit(fromOutput("cp-1"), protocol.Credentials{})
	prepared, err = f.gates.prepareConvergence(t.Context(), ref)
	require.NoError(t, err)
	assert.NotNil(t, prepared.StateMachine)
	assert.Contains(t, prepared.NoKubeconfig, "there is no kubeconfig yet")

	f.addControlPlane("cp-1", 2030, "kubeconfig", "x")
	prepared, err = f.gates.prepareConvergence(t.Context(), ref)
	require.NoError(t, err)
	assert.Empty(t, prepared.NoKubeconfig)
}

func TestTheKubeconfigComesFromTheControlPlaneThatWroteOneLast(t *testing.T) {
	f := newFixture(t)
	f.addControlPlane("cp-1", 2030, "kubeconfig", "oldest")
	f.addControlPlane("cp-2", 2032, "kubeconfig", "newest")
	f.addControlPlane("cp-3", 2031, "kubeconfig", "older")

	found, err := f.stored.access(t.Context(), f.commit(fromOutput(""), protocol.Credentials{}))

	require.NoError(t, err)
	assert.Equal(t, "newest", string(found.kubeconfig))
}

func TestACredentialPluginNeedsPermissionAndNeverComesFromAHost(t *testing.T) {
	f := newFixture(t)
	fromOperator := f.commitKubeconfig(pluginKubeconfig, desired.Kubernetes{})
	_, err := f.connector.open(t.Context(), fromOperator)
	assert.ErrorContains(t, err, "start it with --allow-local")

	f.connector.allowExec = true
	conn, err := f.connector.open(t.Context(), fromOperator)
	require.NoError(t, err)
	conn.close()

	f.addControlPlane("cp-1", 2030, "kubeconfig", pluginKubeconfig)
	_, err = f.connector.open(t.Context(), f.commit(fromOutput("cp-1"), protocol.Credentials{}))
	assert.ErrorContains(t, err, "which a task's output may never do")
	_, err = f.nodes.resealKubeconfig(t.Context(), protocol.KubeconfigRequest{Cluster: clusterName})
	assert.ErrorContains(t, err, "which a task's output may never do")
}

func TestTheKubeconfigIsResealedForItsReader(t *testing.T) {
	f := newFixture(t)
	f.commitKubeconfig(pluginKubeconfig, desired.Kubernetes{})
	reader, err := seal.NewKey()
	require.NoError(t, err)

	request := protocol.KubeconfigRequest{Cluster: clusterName, Reader: reader.Recipient()}
	sealed, err := f.nodes.resealKubeconfig(t.Context(), request)

	require.NoError(t, err)
	exported, err := reader.Open(sealed)
	require.NoError(t, err)
	assert.Contains(t, string(exported), "current-context: shop")
}

func TestTheFallbackLogin(t *testing.T) {
	plane := controlPlane(t)
	working := plane.Kubeconfig(plane.Address, plane.AdminToken)
	alsoWorking := plane.Kubeconfig(plane.Address, plane.ReaderToken)
	refused := plane.Kubeconfig(plane.Address, "wrong")
	unreachable := plane.Kubeconfig(closedAddress, plane.AdminToken)

	for name, test := range map[string]struct {
		earlier, current, want string
		isApplyOpen            bool
	}{
		"it replaces a login that is refused":    {earlier: working, current: refused, want: working},
		"it does not replace a login that works": {earlier: working, current: alsoWorking, want: alsoWorking},
		"it is not used unless it works":         {earlier: unreachable, current: refused, want: refused},
		"the apply that brought the login fails": {earlier: working, current: refused, want: refused, isApplyOpen: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			earlier := f.commitKubeconfig(test.earlier, desired.Kubernetes{})
			current := f.commitKubeconfig(test.current, desired.Kubernetes{IgnoreNodes: []string{"current"}})
			f.state.Runs = []cluster.Run{{WorkflowID: "apply", Nonce: "nonce"}}
			f.state.FallbackLogin = &cluster.FallbackLogin{
				Desired: earlier.Desired, Credentials: earlier.Credentials, ReplacedBy: "nonce",
			}
			if test.isApplyOpen {
				f.temporal.statuses["apply"] = nil
			}

			found, err := f.connector.findAccess(t.Context(), current)

			require.NoError(t, err)
			assert.Equal(t, test.want, string(found.kubeconfig))
			assert.Equal(t, []string{"current"}, found.settings.IgnoreNodes)
		})
	}
}
