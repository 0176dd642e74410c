// Package embedded runs the real Temporal server and Temporal Web in this process, on loopback.
// It is the only package that imports them.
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

// Options say where the server keeps its data and listens.
type Options struct {
	Database  string
	Namespace string
	// SearchAttributes are registered as keywords when the database is made.
	SearchAttributes []string
	Port, WebPort    int
	// Certificate is the PEM file, with its key, that clients must have. WebSecret starts every path of Temporal Web.
	Certificate, WebSecret string
	Log                    io.Writer
}

// Start returns once Temporal and Temporal Web listen. They run until the process ends: every
// write is durable when it is acknowledged, so there is nothing to flush, and no shutdown to wait for.
// A database that is damaged gives a *statedir.DatabaseError.
func Start(ctx context.Context, options Options) error {
	if err := ensureDatabase(ctx, options); err != nil {
		return fmt.Errorf("preparing %s: %w", options.Database, err)
	}
	if err := checkAtStart(ctx, options.Database); err != nil {
		return err
	}
	err := start(ctx, options)
	if err == nil {
		return nil
	}
	// The cause may lie in a page that has not been checked.
	damage, damaged := errors.AsType[*statedir.DatabaseError](CheckIntegrity(ctx, options.Database))
	if damaged {
		return damage
	}
	return err
}

func start(ctx context.Context, options Options) error {
	if err := migrate(ctx, options.Database); err != nil {
		return fmt.Errorf("preparing %s: %w", options.Database, err)
	}
	growStacksEarly()
	ports, err := servicePorts(ctx, options)
	if err != nil {
		return err
	}
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, port := range ports {
		hosts[service] = static.SingleLocalHost(loopback(port))
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	server, err := temporal.NewServer(
		temporal.WithConfig(serverConfig(options, ports)),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning()),
		temporal.WithLogger(log.NewZapLogger(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(options.Log), zap.ErrorLevel)))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
	)
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return fmt.Errorf("starting Temporal: %w", err)
	}
	return startWeb(ctx, options)
}
