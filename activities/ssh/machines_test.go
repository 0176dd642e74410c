package ssh

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestABootKeyIsASealedPair(t *testing.T) {
	f := newFixture(t)
	key, err := f.machines.generateBootKey(t.Context(), protocol.None{})
	require.NoError(t, err)

	signer, err := ssh.ParsePrivateKey([]byte(f.open(key.Private)))
	require.NoError(t, err)
	assert.Equal(t, hostkey.KeyOf(signer.PublicKey()), key.Public)
}

func TestAHostUsesItsGeneratedKeyOnlyOnceItIsActivated(t *testing.T) {
	f := newFixture(t)
	f.useSimulatedHost(simhost.Config{})
	var generated hostkey.Key
	peer.Await(t, "cloud-init to finish", func() bool {
		var err error
		generated, err = f.machines.generateHostKey(t.Context(), f.target)
		return failure.KindOf(err) != failure.NotReady
	})
	assert.NotEqual(t, generated, f.connect(protocol.ConnectRequest{UID: "uid"}).HostKey)

	for range 2 {
		_, err := f.machines.activateHostKey(t.Context(), f.target)
		require.NoError(t, err)
		assert.Equal(t, generated, f.connect(protocol.ConnectRequest{UID: "uid"}).HostKey)
	}
}

func TestNoHostKeyIsGeneratedWhileCloudInitRuns(t *testing.T) {
	f := newFixture(t)
	f.useSimulatedHost(simhost.Config{CloudInit: time.Hour})
	_, err := f.machines.generateHostKey(t.Context(), f.target)
	assert.Equal(t, failure.NotReady, failure.KindOf(err))
}

func TestANewServerThatRefusesTheLoginIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.useSimulatedHost(simhost.Config{})
	f.target.User = "late"
	_, err := f.machines.generateHostKey(t.Context(), f.target)
	assert.Equal(t, failure.Unreachable, failure.KindOf(err))
	assert.ErrorContains(t, err, "check that user_data lets this user in")
}

func TestServersFromAGeneralizedImageShareNoIdentity(t *testing.T) {
	f := newFixture(t)
	machine := f.useSimulatedHost(simhost.Config{})
	require.NoError(t, os.MkdirAll(machine.Path(f.target.Dir), 0o700))
	require.NoError(t, os.WriteFile(machine.Path("home/installed"), nil, 0o600))
	id := contentOf(t, machine.Path(simhost.MachineIDPath))
	const portSetting, lease = "etc/ssh/sshd_config.d/10-slipway.conf", "var/lib/dhcp/dhclient.eth0.leases"
	for _, file := range []string{portSetting, lease} {
		require.NoError(t, os.MkdirAll(filepath.Dir(machine.Path(file)), 0o700))
		require.NoError(t, os.WriteFile(machine.Path(file), nil, 0o600))
	}

	_, err := f.machines.generalizeImage(t.Context(), f.target)
	require.NoError(t, err)
	identity := []string{
		f.target.Dir, simhost.HostKeyPath, "home/.ssh/authorized_keys", "var/lib/cloud/instance", portSetting, lease,
	}
	for _, removed := range identity {
		_, err := os.Stat(machine.Path(removed))
		require.ErrorIs(t, err, os.ErrNotExist, removed)
	}
	require.Error(t, f.prober.CheckLogin(t.Context(), f.target))

	image := filepath.Join(t.TempDir(), "image")
	require.NoError(t, machine.Snapshot(image))
	child := f.useSimulatedHost(simhost.Config{Image: image})
	assert.FileExists(t, child.Path("home/installed"))
	childID := contentOf(t, child.Path(simhost.MachineIDPath))
	assert.Len(t, childID, len(id))
	assert.NotEqual(t, id, childID)
}
