package starter

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/listen"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/phonehome"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/store/entity"
)

// serviceFlags are those of slipway server and slipway worker.
type serviceFlags struct {
	monitor, enroll     listen.Endpoint
	logFormat, logLevel string
}

func addServiceFlags(command *cobra.Command, f *serviceFlags) {
	flags := command.Flags()
	flags.StringVar(&f.monitor.Address, "metrics-listen", "", "serve /healthz, /readyz and /metrics at this `host:port`")
	flags.StringVar(&f.enroll.Address, "enroll-listen", "", "let machines phone home at this `host:port`")
	flags.StringVar(&f.enroll.CertFile, "enroll-cert", "", "the certificate `file` for that; needed unless it is on loopback")
	flags.StringVar(&f.enroll.KeyFile, "enroll-key", "", "the `file` with that certificate's key")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	command.MarkFlagsRequiredTogether("enroll-cert", "enroll-key")
}

// service is what a lasting process offers beside its worker.
type service struct {
	session.Observer
	monitor, enroll net.Listener
}

// endpoints says where that listens. Its JSON is what scripts get.
type endpoints struct {
	Metrics string `json:"metrics,omitempty"`
	Enroll  string `json:"enroll,omitempty"`
}

func (e endpoints) write(out io.Writer) {
	if e.Metrics != "" {
		fmt.Fprintf(out, "Metrics:      http://%s/metrics\n", e.Metrics)
	}
	if e.Enroll != "" {
		fmt.Fprintf(out, "Enrollment:   %s\n", e.Enroll)
	}
}

// open binds the ports before anything else starts.
func (f serviceFlags) open(ctx context.Context, logs io.Writer) (s service, err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil || f.logFormat != "text" && f.logFormat != "json" {
		return s, usagef("--log-level is debug, info, warn or error, and --log-format is text or json")
	}
	s.Log = slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: level}))
	if f.logFormat == "json" {
		s.Log = slog.New(slog.NewJSONHandler(logs, &slog.HandlerOptions{Level: level}))
	}
	if f.enroll.Address != "" {
		host, _, _ := net.SplitHostPort(f.enroll.Address)
		if f.enroll.CertFile == "" && !listen.IsLoopback(host) {
			return s, usagef("tokens would cross the network in the clear; add --enroll-cert and --enroll-key, or listen on 127.0.0.1:PORT behind a proxy with TLS")
		}
		s.enroll, err = f.enroll.Listen(ctx)
		if err != nil {
			return s, fmt.Errorf("--enroll-listen: %w", err)
		}
	}
	if f.monitor.Address != "" {
		s.monitor, err = f.monitor.Listen(ctx)
		if err != nil {
			return s, fmt.Errorf("--metrics-listen: %w", err)
		}
		s.Metrics = metrics.New()
	}
	return s, nil
}

// run serves until ctx ends. It calls ready once all is up.
func (s service) run(ctx context.Context, a *app, connection *session.Session, ready func(endpoints) error) error {
	var at endpoints
	if s.monitor != nil {
		at.Metrics = s.monitor.Addr().String()
		defer listen.Serve(s.monitor, s.monitoring(ctx, connection), s.Log)()
	}
	if s.enroll != nil {
		at.Enroll = s.enroll.Addr().String()
		defer listen.Serve(s.enroll, phonehome.NewHandler(connection, s.Log), s.Log)()
	}
	if err := ready(at); err != nil {
		return err
	}
	go connection.WatchDisk(ctx, func(err error) { s.Log.Error("nothing goes on until there is room", "error", err) })
	<-ctx.Done()
	s.Log.Info("stopping; running scripts go on, and the next worker attaches to them")
	unreached := a.drain(ctx, connection, func(attempts []string) {
		s.Log.Info("waiting to confirm attempts that would otherwise be rolled back; a second signal ends this at once",
			"attempts", attempts)
	})
	if len(unreached) > 0 {
		s.Log.Warn("these attempts could not be confirmed, and their hosts may roll them back", "attempts", unreached)
	}
	return nil
}

func (s service) monitoring(life context.Context, connection *session.Session) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.Metrics.HTTPHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		// This reads from Temporal's database, which its own health check does not.
		_, err := entity.WorkflowStatus(ctx, connection, protocol.ClusterID("-"))
		if err != nil || life.Err() != nil {
			http.Error(w, "Temporal does not answer, or this worker is stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
