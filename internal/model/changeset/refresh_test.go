package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// refreshed makes every server up to date, and every host show what the state records.
func refreshed(in *Input) {
	in.State.Marks = ownership.MarkHistory{"100-a"}
	for i := range in.Records {
		record := &in.Records[i]
		record.UpToDate = true
		record.Observed = &HostObservation{Owner: "u", StateMark: "100-a", HostKey: "key", PinnedKey: "key"}
		record.Observed.Claimed = true
		for _, entry := range record.Entries {
			record.Observed.Tasks = append(record.Observed.Tasks, ledger.Marker{Task: entry.Task, Content: entry.Content})
		}
	}
}

// firstHost refreshes all hosts, and then changes what the first one shows.
func firstHost(change func(*HostObservation)) option {
	return func(in *Input) {
		refreshed(in)
		change(in.Records[0].Observed)
	}
}

func upToDate(want ...bool) func(*testing.T, Result) {
	return func(t *testing.T, result Result) {
		for i := range want {
			assert.Equal(t, want[i], result.Work.UpToDate.Has(i), "server %d", i)
		}
	}
}

func TestRefresh(t *testing.T) {
	lostMarkers := firstHost(func(host *HostObservation) { host.Tasks = nil })
	otherOwner := firstHost(func(host *HostObservation) { host.Owner = "another" })
	runCases(t, webSpec, []testCase{
		{
			name:  "an unreachable host changes nothing",
			given: []option{firstHost(func(host *HostObservation) { *host = HostObservation{Error: "refused"} })},
			check: func(t *testing.T, result Result) {
				assert.True(t, result.IsEmpty())
				assert.Equal(t, []string{"web-1"}, result.Unreachable)
				upToDate(false, true)(t, result)
			},
			warning: "web-1 could not be compared with the state",
		},
		{
			name:    "a lost marker installs nothing",
			given:   []option{lostMarkers},
			warning: "has lost the completion markers of os",
			check: func(t *testing.T, result Result) {
				assert.Equal(t, ProbeOperation, result.Tasks[0].Operation)
				assert.Equal(t, []ledger.Marker{{Task: "os"}}, result.Work.Servers["web-1"].Markers)
			},
		},
		{
			name:    "--force writes a lost marker again",
			given:   []option{lostMarkers, forcing},
			changes: []string{"change host web-1: write the lost markers of os again"},
			check: func(t *testing.T, result Result) {
				assert.Empty(t, result.Tasks)
				assert.Equal(t, []string{"os"}, result.Work.Servers["web-1"].RewriteMarkers)
			},
		},
		{
			name:  "a task from an image has no marker yet",
			given: []option{lostMarkers, func(in *Input) { in.Records[0].Unmarked = []string{"os"} }},
		},
		{
			name: "a marker that is back",
			given: []option{refreshed, func(in *Input) {
				in.Records[0].RefreshFromMarkers([]ledger.Marker{{Task: "os"}}, ledger.Cause{})
			}},
			changes: []string{"change host web-1: record that the markers of os are back"},
		},
		{
			name:    "a marker of another version",
			given:   []option{firstHost(func(host *HostObservation) { host.Tasks[0].Content = "other" })},
			warning: "has another version of os",
			check:   func(t *testing.T, result Result) { assert.Equal(t, 1, result.OutdatedCount()) },
		},
		{
			name: "another machine at the address is left to the run",
			given: []option{
				firstHost(func(host *HostObservation) { *host = HostObservation{HostKey: "new", PinnedKey: "key"} }),
			},
			check: upToDate(false, true),
		},
		{name: "another state's host", given: []option{otherOwner}, refusal: "with other state (UID another)"},
		{name: "another state's host, with --force", given: []option{otherOwner, forcing}, check: upToDate(false, true)},
		{
			name:    "an unknown mark",
			given:   []option{firstHost(func(host *HostObservation) { host.StateMark = "200-b" })},
			refusal: "overtaken this one: web-1",
		},
		{
			name:    "--no-refresh",
			given:   []option{func(in *Input) { in.NoRefresh = true }},
			warning: "no host was logged in to",
		},
	})
}

func TestApplySkipsOnlyServersThatAreUpToDate(t *testing.T) {
	runCases(t, webSpec, []testCase{
		{name: "nothing differs", given: []option{refreshed}, check: upToDate(true, true)},
		{name: "the spec differs", edits: []string{"fsn1", "nbg1"}, given: []option{refreshed}, warning: "location",
			check: upToDate(false, false)},
		{
			name:  "a new address",
			given: []option{refreshed, func(in *Input) { in.Project.Servers[0].IPv4 = "192.0.2.99" }},
			check: upToDate(false, true),
		},
		{
			name:   "a server that others go through",
			before: natSpec,
			given:  []option{refreshed},
			check:  upToDate(false, true),
		},
		{name: "a server with a volume", before: volumeSpec, given: []option{refreshed}, check: upToDate(false)},
	})
}

func TestAnotherStatesHostIsReportedApartFromOtherRefusals(t *testing.T) {
	in := newInput(t, webSpec, webSpec)
	firstHost(func(host *HostObservation) { host.Owner = "another" })(&in)

	assert.Contains(t, Compute(in).Work.ForeignStateRefusal, "with other state (UID another)")
}
