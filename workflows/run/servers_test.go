package run_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

func TestAReportCountsOnceAndOnlyForItsOwnRun(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.setServers(fakeServer{isSilent: true}, fakeServer{})
	f.at(time.Minute, func() {
		failed := protocol.ServerReport{Nonce: "another run's", Totals: &cluster.Totals{Servers: 1, FailedServers: 1}}
		f.env.SignalWorkflow(protocol.ReportSignal, failed)

		succeeded := protocol.ServerReport{Nonce: f.progress().Nonce, Totals: &cluster.Totals{Servers: 1, Completed: 3}}
		f.env.SignalWorkflow(protocol.ReportSignal, succeeded)
		f.env.SignalWorkflow(protocol.ReportSignal, succeeded)
	})

	assert.Equal(t, cluster.Totals{Servers: 2, Completed: 3}, f.run().Totals)
}

func TestServersThatAreUpToDateCountWithoutAReportOfTheirOwn(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	wftest.Stub(f.env, protocol.AssignServers, func(request protocol.AssignRequest) ([]protocol.ServerReport, error) {
		return []protocol.ServerReport{{Nonce: request.Run.Nonce, Totals: &cluster.Totals{Servers: 1, Skipped: 2}}}, nil
	})

	assert.Equal(t, cluster.Totals{Servers: 1, Skipped: 2}, f.run().Totals)
}

func TestATerminatedServerWorkflowCountsAsFailed(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	f.servers[0].isSilent = true
	wftest.Stub(f.env, protocol.FindLostServers, func(servers protocol.ServerRange) ([]protocol.ServerReport, error) {
		totals := &cluster.Totals{Servers: 1, FailedServers: 1}
		return []protocol.ServerReport{{Nonce: servers.Run.Nonce, Name: "web-0", Totals: totals, Failure: "lost"}}, nil
	})

	result := f.run()

	assert.Equal(t, cluster.Failed, result.State)
	assert.Equal(t, []protocol.ServerFailure{{Server: "web-0", Reason: "lost"}}, result.Failures)
}

func TestABarrierIsSentToTheServersOnceItIsDecided(t *testing.T) {
	for status, wantOpen := range map[dag.Status]bool{dag.Completed: true, dag.Failed: false} {
		t.Run(string(status), func(t *testing.T) {
			f := newFixture(t, cluster.Apply)
			f.setServers(fakeServer{}, fakeServer{}, fakeServer{})
			f.scope.Tallies = []dag.BarrierCounter{{Task: "db", Need: 2, Total: 2}}
			report := func(server int, status dag.Status) {
				f.env.SignalWorkflow(protocol.ReportSignal, protocol.ServerReport{
					Nonce:          f.progress().Nonce,
					Server:         server,
					BarrierReports: []protocol.BarrierReport{{Status: status}},
				})
			}
			f.at(time.Minute, func() { report(0, dag.Completed) })
			f.at(2*time.Minute, func() {
				assert.Empty(t, f.labels("send barriers"))
				report(1, status)
			})

			f.run()

			assert.Len(t, f.labels("send barriers"), 1)
			results := f.progress().BarrierResults
			require.Len(t, results, 1)
			assert.Equal(t, wantOpen, results[0].Open)
		})
	}
}

func TestAResultListsOnlyTheFirstFailedServers(t *testing.T) {
	f := newFixture(t, cluster.Apply)
	servers := make([]fakeServer, 60)
	for i := range servers {
		servers[i].fails = true
	}
	f.setServers(servers...)

	result := f.run()

	assert.Equal(t, "60 of 60 servers failed", result.Error)
	assert.Len(t, result.Failures, 50)
}
