package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestARenamedServersRecordIsReadUnderItsFormerName(t *testing.T) {
	in := newInput(t, hostsSpec, "servers: {files: {renamed_from: nas, address: nas.test, tasks: [os]}}")

	names, err := in.ResolveRoster()

	require.NoError(t, err)
	assert.Equal(t, []string{"files", "pi"}, cluster.Names(in.Roster))
	assert.Equal(t, []string{"nas", "pi"}, names)
}

func TestTheRosterOfOtherOperations(t *testing.T) {
	for op, want := range map[cluster.Operation][]string{
		cluster.Destroy:    {"web-1", "web-2"},
		cluster.BuildImage: {"a"},
	} {
		in := newInput(t, webSpec, oneServerSpec)
		operation(op)(&in)

		names, err := in.ResolveRoster()

		require.NoError(t, err)
		assert.Equal(t, want, names, op)
	}
}

func TestIDsToLookUp(t *testing.T) {
	in := newInput(t, webSpec, edited(webSpec, "count: 2", "count: 3", "debian-12", `"42"`))
	selecting("web-2", "web-3")(&in)

	assert.Equal(t, []int64{2}, in.SelectedServerIDs())
	assert.Equal(t, []int64{42}, in.ImageIDs())
}

func TestOnlyAForcedDestroyAcceptsATokenOfAnotherProject(t *testing.T) {
	in := newInput(t, "", webSpec)
	in.State.Project.Token = "known"
	in.Force = true
	assert.Error(t, in.CheckToken("other"))

	destroying(&in)
	assert.NoError(t, in.CheckToken("other"))
}

func TestOnlyTheInputsOfCompletedTasksAreCompared(t *testing.T) {
	in := newInput(t, taskSpec, taskSpec)
	in.Records[0].Entries[0].Inputs = "hash"
	assert.Empty(t, in.InstalledInputs(0, 0), "the task has no inputs")

	in.Desired.Tasks[0].HasInputs = true
	assert.EqualValues(t, "hash", in.InstalledInputs(0, 0))

	in.Desired.Tasks[0].Name = "site"
	in.Desired.Tasks[0].RenamedFrom = "app"
	assert.EqualValues(t, "hash", in.InstalledInputs(0, 0))

	inState(ledger.Failed)(&in)
	assert.Empty(t, in.InstalledInputs(0, 0))
}

func TestTheAppliedSpecProtectsServicesThatThePublisherDoesNotKnow(t *testing.T) {
	in := Input{ProtectedServices: desired.Services{{Name: "www"}, {Name: "api"}}}

	in.SetPublication(publish.Report{Protected: []string{"api"}})

	assert.Equal(t, []string{"api", "www"}, in.Publication.Protected)
}

func TestWhichHostsTheRefreshLogsInTo(t *testing.T) {
	const edge, db = 0, 1
	tests := []struct {
		name   string
		change func(in *Input, hosts []HostAccess)
		want   bool
	}{
		{name: "running behind a running bastion", change: func(*Input, []HostAccess) {}, want: true},
		{name: "to be replaced", change: func(in *Input, _ []HostAccess) { in.Replace = []string{"db"} }},
		{name: "deleted by hand", change: func(in *Input, _ []HostAccess) { deletedByHand(2)(in) }},
		{name: "not set up yet", change: func(_ *Input, hosts []HostAccess) { hosts[db].HasBootKey = true }},
		{name: "its bastion is off", change: func(in *Input, _ []HostAccess) { in.Project.Servers[edge].Status = "off" }},
		{name: "its bastion has moved", change: func(_ *Input, hosts []HostAccess) { hosts[edge].PublicIP = "192.0.2.9" }},
		{name: "its bastion has no key", change: func(_ *Input, hosts []HostAccess) { hosts[edge].HasHostKey = false }},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			in := newInput(t, natSpec, natSpec)
			var hosts []HostAccess
			for _, record := range in.Records {
				hosts = append(hosts, HostAccess{
					Host:       record.Host,
					HetznerID:  record.HetznerID,
					PublicIP:   record.PublicIP,
					Dir:        record.Dir,
					HasHostKey: true,
				})
			}

			tc.change(&in, hosts)

			assert.Equal(t, tc.want, in.CanLogIn(hosts[db], hosts))
		})
	}
}

func TestOnlyProtectedServicesAreRecorded(t *testing.T) {
	applied := desired.Services{{Name: "blog"}, {Name: "shop", Protect: true}}
	var in Input

	in.SetProtectedServices(applied)

	assert.Equal(t, desired.Services{{Name: "shop", Protect: true}}, in.ProtectedServices)
	assert.Equal(t, "blog", applied[0].Name, "the cached desired state must not change")
}

func TestAnApplyIsANoOpOnlyIfTheApprovedPlanIsEmptyToo(t *testing.T) {
	empty := &ChangeSet{}
	withTask := &ChangeSet{Tasks: []TaskChange{{Task: "app"}}}
	apply := Input{Operation: cluster.Apply}
	destroy := Input{Operation: cluster.Destroy}

	assert.True(t, apply.IsNoOp(empty, empty))
	assert.False(t, apply.IsNoOp(empty, withTask))
	assert.False(t, apply.IsNoOp(withTask, empty))
	assert.False(t, destroy.IsNoOp(empty, empty))
}

func TestNoMarkIsLeftAtHetznerForAClusterThatDoesNotExist(t *testing.T) {
	in := Input{Operation: cluster.Apply}
	assert.False(t, in.MarksHetzner(), "a request without Hetzner")

	in.Project = emptyProject()
	assert.True(t, in.MarksHetzner(), "a first apply")

	in.Operation = cluster.PruneImages
	assert.False(t, in.MarksHetzner(), "a prune before the first apply")

	in.State.Project.Token = "hash"
	assert.True(t, in.MarksHetzner(), "a prune after it")
}
