// Testtemporal runs the real Temporal server for tests, in one of two ways.
//
// With -postgres, it is a team's Temporal, which has mutual TLS or API keys on its frontend. Without, it is the one
// that many tests share, which keeps its state in memory and takes any caller. The temporal CLI's server is too slow
// for that, because it always collects metrics, and their cost grows with each namespace.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
)

const frontendPort = 7233

func main() {
	ip := flag.String("ip", "", "loopback `address` to listen on, at ports 7233 to 7237")
	database := flag.String("postgres", "", "`host:port` of a PostgreSQL that trusts the user postgres")
	certificate := flag.String("certificate", "", "PEM `file` with a self-signed certificate and its key")
	issuer := flag.String("jwks", "",
		"`file` with the public keys of those who sign API keys; if set, clients need such a key and no certificate")
	flag.Parse()

	s := newServer(*ip)
	var err error
	if *database == "" {
		err = s.startShared()
	} else {
		err = s.startForTeam(*database, *certificate, *issuer)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Ready")
	select {}
}

// server has the settings of a single-node cluster.
type server struct {
	ip       string
	logger   log.Logger
	settings *config.Config
	dynamic  dynamicconfig.StaticClient
	services []primitives.ServiceName
}

func newServer(ip string) *server {
	frontend := fmt.Sprintf("%s:%d", ip, frontendPort)
	return &server{
		ip:     ip,
		logger: log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error"})),
		settings: &config.Config{
			Global: config.Global{Membership: config.Membership{BroadcastAddress: ip}},
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10,
				MasterClusterName:        "active",
				CurrentClusterName:       "active",
				ClusterInformation: map[string]cluster.ClusterInformation{
					"active": {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
				},
			},
			PublicClient: config.PublicClient{HostPort: frontend},
			Services:     map[string]config.Service{},
		},
		dynamic: dynamicconfig.StaticClient{
			dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
			dynamicconfig.TransferProcessorMaxPollRPS.Key():    500,
		},
		services: []primitives.ServiceName{
			primitives.FrontendService,
			primitives.HistoryService,
			primitives.MatchingService,
			primitives.WorkerService,
		},
	}
}

func (s *server) startShared() error {
	s.settings.Persistence = inMemory()

	// These only save time. A team's Temporal has the usual settings.
	debug.SetGCPercent(400)
	s.dynamic[dynamicconfig.NamespaceCacheRefreshInterval.Key()] = 250 * time.Millisecond
	s.dynamic[dynamicconfig.TimerProcessorMaxTimeShift.Key()] = 100 * time.Millisecond
	s.dynamic[dynamicconfig.EnableCancelWorkerPollsOnShutdown.Key()] = true
	s.dynamic[dynamicconfig.MatchingNumTaskqueueReadPartitions.Key()] = 1
	s.dynamic[dynamicconfig.MatchingNumTaskqueueWritePartitions.Key()] = 1
	s.dynamic[dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key()] = 100
	return s.start()
}

func (s *server) startForTeam(database, certificate, issuer string) error {
	persistence, err := onPostgreSQL(database, s.logger)
	if err != nil {
		return err
	}
	s.settings.Persistence = persistence

	global := &s.settings.Global
	trust := config.ClientTLS{ServerName: "localhost", RootCAFiles: []string{certificate}}
	global.TLS.Frontend.Client = trust
	global.TLS.Frontend.Server = config.ServerTLS{CertFile: certificate, KeyFile: certificate}
	if issuer == "" {
		global.TLS.Frontend.Server.ClientCAFiles = []string{certificate}
		global.TLS.Frontend.Server.RequireClientAuth = true
		global.TLS.SystemWorker = config.WorkerTLS{CertFile: certificate, KeyFile: certificate, Client: trust}
		return s.start()
	}

	global.Authorization = config.Authorization{
		Authorizer:     "default",
		ClaimMapper:    "default",
		JWTKeyProvider: config.JWTKeyProvider{KeySourceURIs: []string{"file://" + issuer}},
	}
	// Temporal's own workers have no API key, so they connect through the internal frontend.
	s.services = append(s.services, primitives.InternalFrontendService)
	s.settings.PublicClient = config.PublicClient{}
	return s.start()
}

func (s *server) start() error {
	var names []string
	hosts := map[primitives.ServiceName]static.Hosts{}
	for i, service := range s.services {
		port := frontendPort + i
		names = append(names, string(service))
		s.settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: s.ip}}
		hosts[service] = static.SingleLocalHost(fmt.Sprintf("%s:%d", s.ip, port))
	}

	authorizer, err := authorization.GetAuthorizerFromConfig(&s.settings.Global.Authorization)
	if err != nil {
		return err
	}
	claims, err := authorization.GetClaimMapperFromConfig(&s.settings.Global.Authorization, s.logger)
	if err != nil {
		return err
	}

	running, err := temporal.NewServer(
		temporal.WithConfig(s.settings),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(s.logger),
		temporal.WithDynamicConfigClient(s.dynamic),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorizer),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return claims }),
	)
	if err != nil {
		return err
	}
	return running.Start()
}
