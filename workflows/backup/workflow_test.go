package backup_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

func TestTheResultOfABackupIsReportedToTheCluster(t *testing.T) {
	tests := map[string]struct {
		// The first failedAttempts attempts fail with this kind.
		kind           failure.Kind
		failedAttempts int
		signalErr      error
		wantError      string
	}{
		"it succeeds":                 {},
		"etcd is briefly unreachable": {kind: failure.Unreachable, failedAttempts: 2},
		"the cluster has ended":       {signalErr: errors.New("not found")},
		"etcd stays unreachable": {
			kind: failure.Unreachable, failedAttempts: 100, wantError: "gave up waiting for etcd after 20s: it failed",
		},
		"it is refused": {kind: failure.Permanent, failedAttempts: 1, wantError: "it failed"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			env := wftest.NewEnvironment()
			attempts := 0
			wftest.Stub(env, protocol.TakeBackup, func(string) (cluster.Backup, error) {
				attempts++
				if attempts <= test.failedAttempts {
					return cluster.Backup{}, test.kind.Errorf("it failed")
				}
				return cluster.Backup{Name: "snapshot"}, nil
			})

			var reported cluster.BackupStatus
			clusterID := protocol.ClusterID("shop")
			env.OnSignalExternalWorkflow(mock.Anything, clusterID, "", protocol.BackedUpSignal, mock.Anything).
				Return(func(_, _, _, _ string, status any) error {
					reported, _ = status.(cluster.BackupStatus)
					return test.signalErr
				})
			env.ExecuteWorkflow(protocol.BackupWorkflow, "shop")

			wantSuccess := test.wantError == ""
			assert.Equal(t, wantSuccess, env.GetWorkflowError() == nil)
			assert.Equal(t, wantSuccess, reported.Last.Name == "snapshot")
			assert.Equal(t, wantSuccess, reported.FailedAt.IsZero())
			assert.Equal(t, test.wantError, reported.Error)
		})
	}
}
