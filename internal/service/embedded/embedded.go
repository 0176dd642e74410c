// Package embedded runs the real Temporal server and Temporal Web inside this process, on loopback, with SQLite as
// the store. It is the only package of the product that imports them. Start is the entry point.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/slipway/slipway/internal/service/statedir"
)

// Options say where the server keeps its data and where it listens.
type Options struct {
	// Database is the path of the SQLite file, which is created if it does not exist.
	Database string
	// Namespace and SearchAttributes are registered when the database is created. The attributes are keywords.
	Namespace        string
	SearchAttributes []string
	// Port is that of Temporal's gRPC API, and WebPort that of Temporal Web.
	Port    int
	WebPort int
	// Certificate is the path of a PEM file with a certificate and its key, which every client must present.
	Certificate string
	// WebSecret is the first segment of every path of Temporal Web.
	WebSecret string
	// Log receives the server's errors.
	Log io.Writer
}

// Start returns once Temporal and Temporal Web listen. For a damaged database it returns a *statedir.DatabaseError.
//
// Both run until the process ends. Every write is durable when it is acknowledged, so there is nothing to flush and
// no shutdown to wait for.
func Start(ctx context.Context, options Options) error {
	if err := createDatabaseIfMissing(ctx, options); err != nil {
		return fmt.Errorf("preparing %s: %w", options.Database, err)
	}
	if err := checkIntegrityAtStart(ctx, options.Database); err != nil {
		return err
	}

	startErr := migrateAndServe(ctx, options)
	if startErr == nil {
		return nil
	}

	// A large database has been checked only in part, so damage in another page may be the real cause.
	integrityErr := CheckIntegrity(ctx, options.Database)
	damage, isDamaged := errors.AsType[*statedir.DatabaseError](integrityErr)
	if isDamaged {
		return damage
	}
	return startErr
}

func migrateAndServe(ctx context.Context, options Options) error {
	if err := migrate(ctx, options.Database); err != nil {
		return fmt.Errorf("preparing %s: %w", options.Database, err)
	}
	ports, err := chooseServicePorts(ctx, options)
	if err != nil {
		return err
	}
	if err := startTemporal(options, ports); err != nil {
		return fmt.Errorf("starting Temporal: %w", err)
	}
	return startWeb(ctx, options)
}

func startTemporal(options Options, ports servicePorts) error {
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, port := range ports {
		hosts[service] = static.SingleLocalHost(loopbackAddress(port))
	}
	// Mutual TLS is the only access control, so whoever can connect may do anything.
	noClaims := func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }

	server, err := temporal.NewServer(
		temporal.WithConfig(serverConfig(options, ports)),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(dynamicConfig()),
		temporal.WithLogger(newErrorLogger(options.Log)),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(noClaims),
	)
	if err != nil {
		return err
	}
	return server.Start()
}

func newErrorLogger(out io.Writer) log.Logger {
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	core := zapcore.NewCore(encoder, zapcore.AddSync(out), zap.ErrorLevel)
	return log.NewZapLogger(zap.New(core))
}
