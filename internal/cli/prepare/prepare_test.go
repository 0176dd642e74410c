package prepare

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

func TestChooseBackup(t *testing.T) {
	var state cluster.State
	state.UID = "ours"
	foreign := cluster.Backup{Name: "third", UID: "theirs"}
	all := []cluster.Backup{foreign, {Name: "second", UID: "ours"}, {Name: "first", UID: "ours"}}

	for name, test := range map[string]struct {
		backups  []cluster.Backup
		argument string
		chosen   string
		err      string
	}{
		"the newest of this cluster":   {backups: all, chosen: "second"},
		"another cluster's, by name":   {backups: all, argument: "third", chosen: "third"},
		"by the path of its file":      {backups: all, argument: "backups/first.db.age", chosen: "first"},
		"an unknown name":              {backups: all, argument: "fourth", err: `no backup "fourth"`},
		"only another cluster has any": {backups: []cluster.Backup{foreign}, err: "name it"},
		"there are none":               {err: "there is no backup of"},
	} {
		t.Run(name, func(t *testing.T) {
			chosen, err := chooseBackup(test.backups, state, test.argument)
			assert.Equal(t, test.chosen, chosen)
			if test.err != "" {
				assert.ErrorContains(t, err, test.err)
			}
		})
	}
}

func TestADiskIsErasedOnlyIfItIsNamedAndTheServerIsUnused(t *testing.T) {
	const disk = "/dev/sda"
	for name, test := range map[string]struct {
		named  string
		change func(*protocol.ServerState)
		err    string
	}{
		"the planned disk": {named: disk},
		"no disk":          {err: "add --disk '/dev/sda'"},
		"another disk":     {named: "/dev/sdb", err: "is for /dev/sda"},
		"no pinned key":    {named: disk, change: func(s *protocol.ServerState) { s.HostKey = "" }, err: "no pinned"},
		"a completed task": {
			named:  disk,
			change: func(s *protocol.ServerState) { s.Entries = []ledger.Entry{{State: ledger.Completed}} },
			err:    "has been installed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			host := desired.Host{Name: "web"}
			host.FleetNode.InstallPlan = desired.InstallPlan{TargetDisk: disk, DiskoConfigPath: "disko.nix", FlakeRef: "."}
			var state protocol.ServerState
			state.HostKey = "pinned"
			if test.change != nil {
				test.change(&state)
			}

			approval, err := approveInstall(host, state, test.named)
			if test.err != "" {
				assert.ErrorContains(t, err, test.err)
				assert.Zero(t, approval)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, disk, approval.Disk)
			assert.Equal(t, state.HostKey, approval.HostKey)
		})
	}
}

func TestConvergingWithoutASpecUsesWhatWasApplied(t *testing.T) {
	flags := protocol.ConvergeFlags{DryRun: true, NoHeal: true}
	state := cluster.State{Desired: "applied", Credentials: "stored"}

	request, err := ForConvergeOfApplied(state, "ann", flags)
	require.NoError(t, err)
	assert.Equal(t, state.Desired, request.Desired)
	assert.Equal(t, state.Credentials, request.Credentials)
	assert.Equal(t, "--dry-run --no-heal", request.Detail)

	state.Destroyed = true
	_, err = ForConvergeOfApplied(state, "ann", flags)
	assert.ErrorContains(t, err, "no applied spec")
}
