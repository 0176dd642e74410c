package embedded

import (
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/primitives"
)

// Both are written into the database, and cannot change afterwards.
const (
	clusterName   = "active"
	historyShards = 1
)

func serverConfig(options Options, ports map[primitives.ServiceName]int) *config.Config {
	const store = "sqlite"
	services := map[string]config.Service{}
	for service, port := range ports {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: "127.0.0.1"}}
	}
	// FULL, since an acknowledged write that a power cut undid could make a server be bought twice.
	database := sqlConfig(options.Database, map[string]string{"journal_mode": "wal", "synchronous": "full", "busy_timeout": "10000"})
	return &config.Config{
		Global: config.Global{Membership: config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: "127.0.0.1"}, TLS: mutualTLS(options.Certificate)},
		Persistence: config.Persistence{
			DefaultStore: store, VisibilityStore: store, NumHistoryShards: historyShards,
			DataStores: map[string]config.DataStore{store: {SQL: database}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: loopback(options.Port)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            services,
		PublicClient:        config.PublicClient{HostPort: loopback(options.Port)},
	}
}

func tuning() dynamicconfig.StaticClient {
	const unlimited = 100_000
	return dynamicconfig.StaticClient{
		// These guard a shared service against its users. A status of 1,000 servers makes 3,000 calls to matching, which would allow 1,200 a second.
		dynamicconfig.MatchingRPS.Key():                                            unlimited,
		dynamicconfig.HistoryRPS.Key():                                             unlimited,
		dynamicconfig.FrontendRPS.Key():                                            unlimited,
		dynamicconfig.FrontendMaxNamespaceRPSPerInstance.Key():                     unlimited,
		dynamicconfig.AdminMatchingNamespaceTaskqueueToPartitionDispatchRate.Key(): unlimited,
		// With one process, more partitions only leave tasks waiting where no worker polls.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// A destroy and an apply may follow each other within the default second.
		dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
		// Otherwise a task can go to a worker that is stopping, and wait out a timeout there.
		dynamicconfig.EnableCancelWorkerPollsOnShutdown.Key(): true,
		// At the default of 20, each step of a workflow waits up to 50 ms for its turn.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 500,
		// The default allows for clocks that disagree, and makes no timer shorter than a second.
		dynamicconfig.TimerProcessorMaxTimeShift.Key(): 100 * time.Millisecond,
		// These only tidy up after a long life, and would compete with each short one.
		dynamicconfig.TaskQueueScannerEnabled.Key(): false,
		dynamicconfig.HistoryScannerEnabled.Key():   false,
	}
}

// mutualTLS closes every port, the inner services' too, to whoever cannot read the state directory.
func mutualTLS(certificate string) config.RootTLS {
	client := config.ClientTLS{ServerName: "localhost", RootCAFiles: []string{certificate}}
	group := config.GroupTLS{Client: client, Server: config.ServerTLS{CertFile: certificate, KeyFile: certificate, ClientCAFiles: []string{certificate}, RequireClientAuth: true}}
	return config.RootTLS{Internode: group, Frontend: group, SystemWorker: config.WorkerTLS{CertFile: certificate, KeyFile: certificate, Client: client}}
}
