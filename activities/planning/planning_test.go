package planning

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

const (
	hetznerSpec = `hetzner: {location: fsn1}
servers: {web: {type: cx23, image: debian-12, tasks: [os]}}`
	// Nothing connects to these addresses. They are keys of fakeHosts.
	hostsSpec = "servers: {a: {address: 127.0.0.2, tasks: [os]}, b: {address: 127.0.0.3, tasks: [os]}}"
)

func titles(result *changeset.Result) []string {
	return result.DescribeChanges(func(changeset.Change) bool { return true })
}

func TestFirstPlanIsStoredAndOnlyReads(t *testing.T) {
	f := newFixture(t, hetznerSpec)

	summary, stored := f.plan()

	assert.Empty(t, summary.Refusal)
	assert.Contains(t, titles(stored), "create server shop-web")
	assert.NotEmpty(t, summary.TokenHash)
	assert.True(t, summary.MarksHetzner)
	assert.False(t, summary.NoChanges)
	for _, request := range f.cloud.Requests() {
		assert.True(t, strings.HasPrefix(request, "GET "), request)
	}
}

func TestOutageGivesNoPlanAtAll(t *testing.T) {
	for _, request := range []string{"GET /servers", "GET /servers/7", "GET /volumes"} {
		t.Run(request, func(t *testing.T) {
			f := newFixture(t, hetznerSpec)
			f.recordApplied()[0].HetznerID = 7
			f.cloud.Inject(hcloudsim.Fault{Request: request, Code: "unavailable"})

			summary, err := f.computeChangeSet(t.Context(), f.request)
			assert.Equal(t, failure.Unreachable, failure.KindOf(err))
			assert.Zero(t, summary)

			_, stored := f.plan()
			assert.EqualValues(t, 7, stored.Work.Servers["web"].GoneID, "only a 404 shows that the server is gone")
		})
	}
}

func TestTokenOfAnotherProjectIsRefusedExceptByAForcedDestroy(t *testing.T) {
	f := newFixture(t, hetznerSpec)
	f.recordApplied()
	f.state.Project.Token = "hash of another token"

	_, err := f.computeChangeSet(t.Context(), f.request)
	require.ErrorContains(t, err, "HCLOUD_TOKEN is for another Hetzner project")
	assert.Equal(t, failure.Permanent, failure.KindOf(err))

	f.request.Operation = cluster.Destroy
	f.request.Force = true
	_, stored := f.plan()
	assert.Equal(t, []string{"forget host web"}, titles(stored))
}

func TestRefreshReportsNewHostKeysAndHostsThatAreDown(t *testing.T) {
	f := newFixture(t, hostsSpec)
	f.hosts["127.0.0.2"] = ssh.WorkDirState{HostKey: publicKey}

	summary, stored := f.plan()

	want := changeset.HostKey{Server: "a", Address: "127.0.0.2", Fingerprint: publicKey.Fingerprint()}
	assert.Equal(t, []changeset.HostKey{want}, stored.NewHostKeys)
	assert.Equal(t, []string{"b"}, stored.Unreachable)
	assert.False(t, summary.MarksHetzner)
	assert.Empty(t, f.cloud.Requests())
}

func TestRefreshLogsInOnlyWhereItShould(t *testing.T) {
	tests := map[string]struct {
		change func(*protocol.ChangeSetRequest)
		tried  []string
	}{
		"with --no-refresh": {func(r *protocol.ChangeSetRequest) { r.NoRefresh = true }, nil},
		"for an enrollment": {func(r *protocol.ChangeSetRequest) { r.ExpectedDesired = "applied" }, nil},
		"with a filter": {
			func(r *protocol.ChangeSetRequest) {
				r.Selected = nil
				r.Selected.Add(1)
			},
			[]string{"b"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hostsSpec)
			test.change(&f.request)

			_, stored := f.plan()

			assert.Equal(t, test.tried, stored.Unreachable, "all hosts are down, so these are the ones that were tried")
		})
	}
}

func TestSecretsAreComparedByTheirValues(t *testing.T) {
	f := newFixture(t, hostsSpec)
	credentials := func(values map[string]string) protocol.Credentials {
		secrets := map[string]seal.Sealed{}
		for name, value := range values {
			secrets[name] = f.seal(value)
		}
		return protocol.Credentials{Secrets: secrets}
	}
	reader := inputReader{activities: f.activities, request: f.request}
	reader.input.State.Credentials = f.put(credentials(map[string]string{"same": "1", "rotated": "2", "dropped": "3"}))
	reader.request.Credentials = f.put(credentials(map[string]string{"same": "1", "rotated": "4", "new": "5"}))

	changed, err := reader.findChangedSecrets(t.Context())

	require.NoError(t, err)
	assert.Equal(t, []string{"rotated"}, changed)
}

func TestTaskInputsAreComparedWithTheInstalledOnes(t *testing.T) {
	tests := map[string]struct {
		hashed  protocol.Inputs
		hashErr error
		want    []string
		fails   bool
	}{
		"they are the same":        {hashed: protocol.Inputs{Hash: "installed"}},
		"they differ":              {hashed: protocol.Inputs{Hash: "other"}, want: []string{"os"}},
		"an output is yet to come": {hashErr: failure.Permanent.Errorf("no such output")},
		"they cannot be read":      {hashErr: errors.New("connection reset"), fails: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hostsSpec)
			f.want.Tasks[0].HasInputs = true
			f.hashInputs = func(context.Context, protocol.InputQuery) (protocol.Inputs, error) {
				return test.hashed, test.hashErr
			}
			entry := ledger.Entry{
				Task:     "os",
				State:    ledger.Completed,
				Attempts: 1,
				Version:  ledger.Version{Inputs: "installed"},
			}
			reader := inputReader{activities: f.activities, request: f.request}
			reader.input = changeset.Input{
				Desired:  f.want,
				Selected: f.request.Selected,
				Records:  []changeset.ServerRecord{{Ledger: ledger.Ledger{Entries: []ledger.Entry{entry}}}},
			}

			changed, err := reader.findTasksWithChangedInputs(t.Context(), 0, "nonce")

			assert.Equal(t, test.fails, err != nil)
			assert.Equal(t, test.want, changed)
		})
	}
}

func TestPlainAndSecretOutputsCountAsWritten(t *testing.T) {
	f := newFixture(t, hostsSpec)
	f.want.Tasks[0].Params = []desired.Param{{Output: &desired.OutputRef{Task: "os", Name: "dsn"}}}
	stored := f.put(protocol.Outputs{
		Values:  map[string][]byte{"url": nil},
		Secrets: map[string]seal.Sealed{"dsn": f.seal("secret")},
	})
	reader := inputReader{activities: f.activities, request: f.request}
	reader.input = changeset.Input{
		Desired: f.want,
		Records: []changeset.ServerRecord{{Ledger: ledger.Ledger{Entries: []ledger.Entry{{Task: "os", Outputs: stored}}}}},
	}

	names, err := reader.readOutputNames(t.Context(), 0)

	require.NoError(t, err)
	assert.Equal(t, []string{"url", "dsn"}, names[stored])
}

func TestOutageIsNotReportedAsNoLeftovers(t *testing.T) {
	f := newFixture(t, hetznerSpec)
	account := hetzneraccess.Account{Access: f.access, Owner: f.state.Owner}
	ref := protocol.StepRef{Account: account, ChangeSet: f.put(changeset.Result{})}
	f.cloud.Inject(hcloudsim.Fault{Request: "GET /volumes", Code: "unavailable"})

	_, err := f.listLeftovers(t.Context(), ref)
	assert.Equal(t, failure.Unreachable, failure.KindOf(err))

	leftovers, err := f.listLeftovers(t.Context(), ref)
	require.NoError(t, err)
	assert.Zero(t, leftovers.Count)
}
