package ssh

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func (b bench) probe(timeout time.Duration, parts ...string) ledger.ProbeResult {
	e := &execution{Attempt: protocol.Attempt{TaskRef: protocol.TaskRef{Task: "t", Op: op.Probe}}, task: &desired.Task{}}
	folder := newWorkFolder(e, payload.TemplateData{}, []desired.Param{{Name: "dir", Value: b.dir}, {Name: "key", Value: "the-secret"}})
	require.NoError(b.t, folder.addProbe(b.t.Context(), desired.Part{}, []taskdir.File{{Name: "install.sh", Mode: 0o755}}))
	for _, script := range parts {
		require.NoError(b.t, folder.addProbe(b.t.Context(), desired.Part{}, []taskdir.File{{Name: "probe.sh", Mode: 0o755, Content: []byte(script)}}))
	}
	archive, err := folder.probeArchive()
	require.NoError(b.t, err)
	answer, output, err := b.shell.probe(b.t.Context(), protocol.Target{Local: true}, archive, timeout)
	require.NoError(b.t, err)
	return explained(answer, output, mask.Masks{}.Add("the-secret"))
}

func TestProbeScripts(t *testing.T) {
	onEachShell(t, func(b bench) {
		require.NoError(b.t, os.MkdirAll(filepath.Join(b.dir, "probes/1@left-by-a-reboot"), 0o700))
		assert.Equal(b.t, ledger.Ready.Because("probe.sh says ready"), b.probe(time.Minute, "echo fine; read -r line; exit 0"))
		assert.Equal(b.t, ledger.NotReady.Because("probe.sh says not ready: no *** here"), b.probe(time.Minute, `echo first; echo "no $PARAM_KEY here"; echo; exit 1`, "exit 0"))
		assert.Equal(b.t, ledger.ReadinessUnknown.Because("probe.sh ended with exit status 2"), b.probe(time.Minute, "exit 0", "exit 2"))
		assert.Equal(b.t, ledger.ReadinessUnknown, b.probe(time.Minute, "kill -KILL $$").Readiness)
		assert.Equal(b.t, "probe.sh says not ready", b.probe(time.Minute, `printf '%s%4090s' "$PARAM_KEY" ''; exit 1`).Reason, "the cut falls in the secret")
		assert.Equal(b.t, ledger.ReadinessUnknown.Because("probe.sh was killed after 100ms"), b.probe(100*time.Millisecond, "exec sleep 1000"))
		if !strings.HasSuffix(b.t.Name(), "setsid") {
			b.probe(time.Minute, `sleep 1000 & echo $! >"$PARAM_DIR/child"`)
			peer.Await(b.t, "what the probe has left running to end", func() bool {
				stat, err := os.ReadFile("/proc/" + strings.TrimSpace(b.read("child")) + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		}
		left, err := os.ReadDir(filepath.Join(b.dir, "probes"))
		require.NoError(b.t, err)
		assert.Empty(b.t, left)
	})
}

func TestAHostThatSaysNothingIsUnreachable(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	key, err := seal.NewKey()
	require.NoError(t, err)
	private, _, err := simhost.NewKey()
	require.NoError(t, err)
	hop := protocol.Hop{Address: "127.0.0.1", Port: int(netip.MustParseAddrPort(silent.Addr().String()).Port()), User: "root"}
	hop.Key.Private, err = key.Recipient().Seal([]byte(private))
	require.NoError(t, err)
	prober := Prober{&activities{shell: shell{pool: sshconn.NewPool(sshconn.Keyring{Key: key})}}}
	assert.Equal(t, "127.0.0.1 gave no answer within 5s", failure.Message(prober.CheckLogin(t.Context(), protocol.Target{Hop: hop})))
}
