// Package daemon has the two commands that run until they are stopped: slipway server and slipway worker.
//
// Start with Daemon.RunServer and Daemon.RunWorker. endpoints.go has the HTTP endpoints that both can offer, and
// temporal.go starts the embedded Temporal.
package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/interrupt"
	"github.com/slipway/slipway/internal/service/listen"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

const maxPort = 65535

// Options is the flags that slipway server and slipway worker share.
type Options struct {
	// An endpoint without an address is not served.
	Metrics listen.Endpoint
	Enroll  listen.Endpoint

	LogFormat string
	LogLevel  string
}

// Daemon is a process that runs workers until it is interrupted.
type Daemon struct {
	Console    *console.Console
	Interrupts *interrupt.Handler
	Session    session.Config
	Options    Options
}

// ServerInfo is what slipway server prints once it is ready.
type ServerInfo struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	Web       string `json:"web"`
	StateDir  string `json:"state_dir"`
	Endpoints
}

// Write lists the addresses.
func (s ServerInfo) Write(out io.Writer) {
	fmt.Fprintf(out, "Temporal:     %s (namespace %s)\n", s.Address, s.Namespace)
	fmt.Fprintf(out, "Temporal Web: %s\n", s.Web)
	fmt.Fprintf(out, "State:        %s\n", s.StateDir)
	s.writeAddresses(out)
	fmt.Fprintln(out, "Ready. Stop with Ctrl-C; unfinished runs continue at the next start.")
}

// WorkerInfo is what slipway worker prints once it is ready.
type WorkerInfo struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	Endpoints
}

// Write lists the addresses.
func (w WorkerInfo) Write(out io.Writer) {
	w.writeAddresses(out)
	fmt.Fprintf(out, "Ready: working for namespace %s at %s. Stop with Ctrl-C; scripts keep running on their hosts.\n",
		w.Namespace, w.Address)
}

// RunServer runs the embedded Temporal, Temporal Web and workers for all queues until ctx ends. wanted has the ports.
// If it is on demand, the server serves only workflows, and ends with its last client.
func (d *Daemon) RunServer(ctx context.Context, wanted statedir.Endpoint) error {
	host := session.Host{Config: d.Session, StartTemporal: startTemporal, Wanted: wanted}
	if wanted.OnDemand {
		return host.ServeOnDemand(ctx)
	}
	if d.Session.Settings.Temporal.Address != "" {
		return exit.Usagef("TEMPORAL_ADDRESS is set, so commands would not use this server; " +
			"unset it, or run slipway worker")
	}
	if !areValidPorts(wanted.Port, wanted.WebPort) {
		return exit.Usagef("--port and --web-port take two different numbers from 1 to %d", maxPort)
	}

	bound, err := d.setUp(ctx)
	if err != nil {
		return err
	}
	host.Config = d.Session
	return host.Serve(ctx, func(s *session.Session, server statedir.Endpoint) error {
		if server.OnDemand {
			d.Console.Say("Another command had started the server already; keeping it running, on its ports.")
		}
		return d.serve(ctx, s, bound, ServerInfo{
			Address:   server.Address(),
			Namespace: session.DefaultNamespace,
			Web:       server.WebURL(),
			StateDir:  d.Session.Settings.StateDir,
			Endpoints: bound.addresses(),
		})
	})
}

// areValidPorts checks the two ports of the embedded server. Zero leaves the choice of a port to Slipway.
func areValidPorts(port, webPort int) bool {
	areInRange := min(port, webPort) >= 0 && max(port, webPort) <= maxPort
	return areInRange && (port == 0 || port != webPort)
}

// RunWorker runs workers for all queues of an external Temporal until ctx ends.
func (d *Daemon) RunWorker(ctx context.Context) error {
	if d.Session.Settings.Temporal.Address == "" {
		return exit.Usagef("a worker needs a Temporal to work for; " +
			"set TEMPORAL_ADDRESS, or run slipway server for the embedded one")
	}
	bound, err := d.setUp(ctx)
	if err != nil {
		return err
	}

	s, err := session.Open(ctx, d.Session)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.EnsureSearchAttributes(ctx); err != nil {
		return err
	}
	if err := s.Workers.Start(ctx, session.Queues{Workflows: true, Changes: true, Schedules: true}); err != nil {
		return err
	}
	ready := WorkerInfo{Address: s.Address(), Namespace: s.Namespace(), Endpoints: bound.addresses()}
	return d.serve(ctx, s, bound, ready)
}

// setUp gives the session its logger and metrics, and binds the endpoints' ports. It comes first, so that a bad flag or
// a port that is in use stops the process before it has taken any work.
func (d *Daemon) setUp(ctx context.Context) (listeners, error) {
	logger, err := d.Options.newLogger(d.Console.Stderr)
	if err != nil {
		return listeners{}, err
	}
	d.Session.Log = logger

	bound, err := d.Options.bind(ctx)
	if err != nil {
		return listeners{}, err
	}
	if bound.metrics != nil {
		d.Session.Metrics = metrics.New()
	}
	return bound, nil
}

func (o Options) newLogger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(o.LogLevel)); err != nil {
		return nil, exit.Usagef("--log-level is debug, info, warn or error")
	}

	options := &slog.HandlerOptions{Level: level}
	switch o.LogFormat {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, exit.Usagef("--log-format is text or json")
}

// serve serves the endpoints, prints that the daemon is ready, and waits for ctx to end. It then stops the workers
// safely, while the endpoints still answer.
func (d *Daemon) serve(ctx context.Context, s *session.Session, bound listeners, ready console.Result) error {
	stopEndpoints := bound.serve(ctx, s, d.Session)
	defer stopEndpoints()
	if err := d.Console.Print(ready); err != nil {
		return err
	}

	log := d.Session.Log
	go s.WatchDisk(ctx, func(err error) { log.Error("no run makes progress until the disk has room", "error", err) })
	<-ctx.Done()

	log.Info("stopping; scripts keep running on their hosts, and the next worker attaches to them")
	unconfirmed := d.Interrupts.Shutdown(ctx, s.Workers.StopChangeWorkers, func(attempts []string) {
		log.Info("waiting to confirm attempts that would otherwise be rolled back; a second signal ends this at once",
			"attempts", attempts)
	})
	if len(unconfirmed) > 0 {
		log.Warn("these attempts could not be confirmed, and their hosts may roll them back", "attempts", unconfirmed)
	}
	return nil
}
