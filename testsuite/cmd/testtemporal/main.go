// Testtemporal runs the real Temporal server on PostgreSQL for tests, with mutual TLS or API keys on its frontend.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/resolver"
	"go.temporal.io/server/schema"
	versions "go.temporal.io/server/schema/postgresql/v12"
	"go.temporal.io/server/temporal"
)

func main() {
	ip := flag.String("ip", "", "loopback `address` to listen on, at ports 7233 to 7237")
	database := flag.String("postgres", "", "`host:port` of a PostgreSQL that trusts the user postgres")
	certificate := flag.String("certificate", "", "PEM `file` with a self-signed certificate and its key")
	issuer := flag.String("jwks", "",
		"`file` with the public keys of those who sign API keys; if set, clients need such a key and no certificate")
	flag.Parse()
	if err := serve(*ip, *database, *certificate, *issuer); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("Ready")
	select {}
}

func sqlConfig(address, name string) *config.SQL {
	return &config.SQL{
		PluginName:      postgresql.PluginName,
		ConnectAddr:     address,
		ConnectProtocol: "tcp",
		User:            "postgres",
		DatabaseName:    name,
		MaxConns:        20,
		MaxIdleConns:    20,
	}
}

// createDatabase creates one of Temporal's databases, and its schema.
func createDatabase(address, name, version string, logger log.Logger) error {
	open := func(database string) (sqlplugin.AdminDB, error) {
		return sql.NewSQLAdminDB(
			sqlplugin.DbKindUnknown,
			sqlConfig(address, database),
			resolver.NewNoopResolver(),
			logger,
			metrics.NoopMetricsHandler,
		)
	}
	first, err := open("postgres")
	if err != nil {
		return err
	}
	if err := errors.Join(first.CreateDatabase(name), first.Close()); err != nil {
		return err
	}
	db, err := open(name)
	if err != nil {
		return err
	}
	defer db.Close()
	statements, err := fs.ReadFile(schema.Assets(), "postgresql/v12/"+name+"/schema.sql")
	return errors.Join(
		err,
		db.Exec(string(statements)),
		db.CreateSchemaVersionTables(),
		db.UpdateSchemaVersion(name, version, version),
	)
}

// serverConfig returns the settings of a single-node cluster, and the services to run.
func serverConfig(ip, database, certificate, issuer string) (*config.Config, []primitives.ServiceName) {
	trust := config.ClientTLS{ServerName: "localhost", RootCAFiles: []string{certificate}}
	settings := &config.Config{
		Global: config.Global{
			Membership: config.Membership{BroadcastAddress: ip},
			TLS: config.RootTLS{
				Frontend: config.GroupTLS{Client: trust, Server: config.ServerTLS{CertFile: certificate, KeyFile: certificate}},
			},
		},
		Persistence: config.Persistence{
			DefaultStore:     "main",
			VisibilityStore:  "visibility",
			NumHistoryShards: 4,
			DataStores: map[string]config.DataStore{
				"main":       {SQL: sqlConfig(database, "temporal")},
				"visibility": {SQL: sqlConfig(database, "visibility")},
			},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        "active",
			CurrentClusterName:       "active",
			ClusterInformation: map[string]cluster.ClusterInformation{
				"active": {Enabled: true, InitialFailoverVersion: 1, RPCAddress: ip + ":7233"},
			},
		},
		Services: map[string]config.Service{},
	}

	services := []primitives.ServiceName{
		primitives.FrontendService,
		primitives.HistoryService,
		primitives.MatchingService,
		primitives.WorkerService,
	}
	global := &settings.Global
	if issuer == "" {
		global.TLS.Frontend.Server.ClientCAFiles = []string{certificate}
		global.TLS.Frontend.Server.RequireClientAuth = true
		global.TLS.SystemWorker = config.WorkerTLS{CertFile: certificate, KeyFile: certificate, Client: trust}
		settings.PublicClient.HostPort = ip + ":7233"
	} else {
		global.Authorization = config.Authorization{
			Authorizer:     "default",
			ClaimMapper:    "default",
			JWTKeyProvider: config.JWTKeyProvider{KeySourceURIs: []string{"file://" + issuer}},
		}
		// Temporal's own workers have no API key, so they connect through the internal frontend.
		services = append(services, primitives.InternalFrontendService)
	}
	return settings, services
}

func serve(ip, database, certificate, issuer string) error {
	logger := log.NewZapLogger(log.BuildZapLogger(log.Config{Level: "error"}))
	if err := createDatabase(database, "temporal", versions.Version, logger); err != nil {
		return err
	}
	if err := createDatabase(database, "visibility", versions.VisibilityVersion, logger); err != nil {
		return err
	}

	settings, services := serverConfig(ip, database, certificate, issuer)
	var names []string
	hosts := map[primitives.ServiceName]static.Hosts{}
	for i, service := range services {
		names = append(names, string(service))
		settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: 7233 + i, BindOnIP: ip}}
		hosts[service] = static.SingleLocalHost(fmt.Sprintf("%s:%d", ip, 7233+i))
	}

	authorizer, err := authorization.GetAuthorizerFromConfig(&settings.Global.Authorization)
	if err != nil {
		return err
	}
	claims, err := authorization.GetClaimMapperFromConfig(&settings.Global.Authorization, logger)
	if err != nil {
		return err
	}

	server, err := temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger),
		temporal.WithDynamicConfigClient(dynamicconfig.StaticClient{
			dynamicconfig.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
			dynamicconfig.TransferProcessorMaxPollRPS.Key():    500,
		}),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorizer),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return claims }),
	)
	if err != nil {
		return err
	}
	return server.Start()
}
