package ssh

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// probe runs the probe of a task that has a part without one, followed by a part for each script.
func (f *fixture) probe(timeout time.Duration, scripts ...string) ledger.ProbeResult {
	folders := []files{{"install.sh": ""}}
	for _, script := range scripts {
		folders = append(folders, files{"probe.sh": script})
	}
	task := withSecret(f.newTask(folders...))
	task.Local = true
	task.Probe.ScriptTimeout = text.Duration(timeout)

	server := &protocol.ServerState{Cluster: "shop", Name: "web"}
	entry := ledger.Entry{Task: task.Name, Origin: f.refTo(task, op.Probe).Origin}
	result, err := f.prober.RunProbe(f.t.Context(), server, entry, "nonce")
	require.NoError(f.t, err)
	return result
}

func TestAProbesExitCodeAndLastLineAreItsResult(t *testing.T) {
	tests := []struct {
		scripts []string
		want    ledger.ProbeResult
	}{
		{[]string{"echo fine; read -r line; exit 0"}, ledger.Ready.Because("probe.sh says ready")},
		{
			[]string{`echo first; echo "no $PARAM_KEY here"; echo; exit 1`, "exit 0"},
			ledger.NotReady.Because("probe.sh says not ready: no *** here"),
		},
		{[]string{"exit 0", "exit 2"}, ledger.ReadinessUnknown.Because("probe.sh ended with exit status 2")},
		// The host cuts this output inside the secret.
		{[]string{`printf '%s%4090s' "$PARAM_KEY" ''; exit 1`}, ledger.NotReady.Because("probe.sh says not ready")},
		{nil, ledger.ReadinessUnknown.Because("probe.sh could not be run: the stored task has none")},
	}
	onEachShell(t, func(t *testing.T, f *fixture) {
		for _, test := range tests {
			assert.Equal(t, test.want, f.probe(time.Minute, test.scripts...), test.scripts)
		}
		assert.Equal(t, ledger.ReadinessUnknown, f.probe(time.Minute, "kill -KILL $$").Readiness)
	})
}

func TestAProbeLeavesNothingBehind(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		f.write("shop/web/probes/1@interrupted/env", "")
		assert.Equal(t, "probe.sh was killed after 100ms", f.probe(100*time.Millisecond, "exec sleep 1000").Reason)
		if !strings.HasSuffix(t.Name(), "setsid") {
			f.probe(time.Minute, `sleep 1000 & echo $! >"$PARAM_DIR/child"`)
			awaitExit(t, f.read("child"))
		}

		left, err := os.ReadDir(f.path("shop/web/probes"))
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestCheckLoginDoesNotTrustAnOpenConnection(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	require.NoError(t, f.prober.CheckLogin(t.Context(), f.target))

	require.NoError(t, os.Remove(server.AuthorizedKeys()))
	assert.ErrorContains(t, f.prober.CheckLogin(t.Context(), f.target), "authentication failed")
}

func TestAHostThatDoesNotAnswerIsUnreachable(t *testing.T) {
	f := newFixture(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	port := netip.MustParseAddrPort(silent.Addr().String()).Port()
	target := sshtarget.Target{Hop: sshtarget.Hop{Address: "127.0.0.1", Port: int(port), Key: f.newLoginKey()}}

	// The earlier deadline saves waiting for the whole timeout.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	assert.Equal(t, "127.0.0.1 gave no answer within 5s", failure.Message(f.prober.CheckLogin(ctx, target)))
}
