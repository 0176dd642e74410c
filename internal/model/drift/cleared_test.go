package drift

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestALookClearsOnlyWhatItHasSeen(t *testing.T) {
	server := cluster.Finding{Kind: cluster.ServerDrift, Subject: "a"}
	ssh := cluster.Finding{Kind: cluster.SSHDrift, Subject: "a"}
	task := cluster.Finding{Kind: cluster.TaskDrift, Subject: "a/app"}
	droppedTask := cluster.Finding{Kind: cluster.TaskDrift, Subject: "a/old"}
	open := []cluster.Finding{server, ssh, task, droppedTask, {Kind: cluster.SSHDrift, Subject: "b"}}
	for name, test := range map[string]struct {
		state    State
		skipSSH  bool
		sshFault string
		answers  map[string]ledger.ProbeResult
		cleared  []cluster.Finding
	}{
		"mended":          {state: Running, answers: map[string]ledger.ProbeResult{"app": {Readiness: ledger.Ready}}, cleared: open[:4]},
		"no probe now":    {state: Running, answers: map[string]ledger.ProbeResult{"app": {}}, cleared: open[:4]},
		"unreachable":     {state: Running, sshFault: "timeout", cleared: []cluster.Finding{server, droppedTask}},
		"without SSH":     {state: Running, skipSSH: true, answers: map[string]ledger.ProbeResult{"app": {}}, cleared: []cluster.Finding{server, droppedTask}},
		"Hetzner is down": {state: Unknown, cleared: []cluster.Finding{droppedTask}},
	} {
		t.Run(name, func(t *testing.T) {
			provider := ServerStates{Error: "no answer"}
			provider.Set(0, test.state)
			record := ServerRecord{
				Member: cluster.Member{Name: "a", Hetzner: true}, Created: true, Reached: true,
				Entries: []ledger.Entry{{Task: "app"}},
			}
			look := NewServerCheck(record, 0, provider, Options{SkipSSH: test.skipSSH})
			if look.NeedsLogin() {
				look.RecordLogin(test.sshFault)
			}
			assert.Equal(t, test.cleared, look.Cleared(open, test.answers))
		})
	}
}

func TestNodesClearOnlyOnceAllHaveBeenCompared(t *testing.T) {
	open := []cluster.Finding{{Kind: cluster.NodeLabelDrift, Subject: "a"}, {Kind: cluster.NodeLabelDrift, Subject: "b"}}
	changes := []converge.LabelChange{{Node: "a"}}
	assert.Equal(t, open[1:], ClearedNodes(open, converge.LabelDrift{Changes: changes, Count: 1}))
	assert.Empty(t, ClearedNodes(open, converge.LabelDrift{Changes: changes, Count: 2}))
	assert.Empty(t, ClearedNodes(open, converge.LabelDrift{Unknown: "no answer"}))
}

func TestOneServicesErrorKeepsNoOthersDriftOpen(t *testing.T) {
	open := []cluster.Finding{
		{Kind: PublicationDrift, Subject: "load balancer shop-www"},
		{Kind: PublicationDrift, Subject: "DNS record api.shop.test"},
		{Kind: PublicationDrift, Subject: "DNS zone shop.test"},
	}
	pass := publish.Report{Errors: []string{"api: DNS record api.shop.test: no answer"}}
	assert.Equal(t, open[:1], ClearedPublication(open, pass))
}
