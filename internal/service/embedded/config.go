package embedded

import (
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
)

// Temporal writes both of these into the database, so they can never change.
const (
	clusterName   = "active"
	historyShards = 1
)

func serverConfig(options Options, ports servicePorts) *config.Config {
	services := map[string]config.Service{}
	for service, port := range ports {
		services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopbackIP}}
	}
	frontend := loopbackAddress(options.Port)

	return &config.Config{
		Global: config.Global{
			Membership: config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: loopbackIP},
			TLS:        mutualTLS(options.Certificate),
		},
		Persistence: persistenceConfig(options.Database),
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            services,
		PublicClient:        config.PublicClient{HostPort: frontend},
	}
}

func persistenceConfig(database string) config.Persistence {
	const store = "sqlite"
	pragmas := map[string]string{
		"journal_mode": "wal",
		// If a power cut undid a write that had been acknowledged, a server could be created twice.
		"synchronous":  "full",
		"busy_timeout": "10000",
	}
	return config.Persistence{
		DefaultStore:     store,
		VisibilityStore:  store,
		NumHistoryShards: historyShards,
		DataStores:       map[string]config.DataStore{store: {SQL: sqlConfig(database, pragmas)}},
	}
}

// dynamicConfig adapts Temporal's defaults, which suit a large shared service, to one process with one user.
func dynamicConfig() dynamicconfig.StaticClient {
	const unlimited = 100_000
	return dynamicconfig.StaticClient{
		// Rate limits protect a shared service from its users. The status of 1,000 servers takes 3,000 calls to the
		// matching service, which by default allows 1,200 a second.
		dynamicconfig.MatchingRPS.Key():                                            unlimited,
		dynamicconfig.HistoryRPS.Key():                                             unlimited,
		dynamicconfig.FrontendRPS.Key():                                            unlimited,
		dynamicconfig.FrontendMaxNamespaceRPSPerInstance.Key():                     unlimited,
		dynamicconfig.AdminMatchingNamespaceTaskqueueToPartitionDispatchRate.Key(): unlimited,

		// With one process, more partitions only leave tasks waiting where no worker polls.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// By default a workflow ID cannot be reused within a second, but an apply may follow a destroy that quickly.
		dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),

		// Without this, a task can go to a worker that is stopping, and is retried only after a timeout.
		dynamicconfig.EnableCancelWorkerPollsOnShutdown.Key(): true,

		// At the default of 20, each step of a workflow waits up to 50 ms before it is dispatched.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 500,

		// The default allows for clock skew between hosts, and so no timer would be shorter than a second.
		dynamicconfig.TimerProcessorMaxTimeShift.Key(): 100 * time.Millisecond,

		// The scanners clean up after a server that has run for long. They would slow down every short command.
		dynamicconfig.TaskQueueScannerEnabled.Key(): false,
		dynamicconfig.HistoryScannerEnabled.Key():   false,
	}
}

// mutualTLS closes every port, including those of the internal services, to whoever cannot read the state directory.
// One self-signed certificate serves as the server's, the client's and the authority's.
func mutualTLS(certificate string) config.RootTLS {
	client := config.ClientTLS{ServerName: "localhost", RootCAFiles: []string{certificate}}
	server := config.ServerTLS{
		CertFile:          certificate,
		KeyFile:           certificate,
		ClientCAFiles:     []string{certificate},
		RequireClientAuth: true,
	}
	group := config.GroupTLS{Client: client, Server: server}
	return config.RootTLS{
		Internode:    group,
		Frontend:     group,
		SystemWorker: config.WorkerTLS{CertFile: certificate, KeyFile: certificate, Client: client},
	}
}
