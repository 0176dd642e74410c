package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/listen"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/phonehome"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/store/entity"
)

const readinessTimeout = 3 * time.Second

// Endpoints has the host and port of each HTTP endpoint that a daemon serves.
type Endpoints struct {
	Metrics string `json:"metrics,omitempty"`
	Enroll  string `json:"enroll,omitempty"`
}

func (e Endpoints) writeAddresses(out io.Writer) {
	if e.Metrics != "" {
		fmt.Fprintf(out, "Metrics:      http://%s/metrics\n", e.Metrics)
	}
	if e.Enroll != "" {
		fmt.Fprintf(out, "Enrollment:   %s\n", e.Enroll)
	}
}

// listeners has the bound port of each endpoint, or nil for one that is not served.
type listeners struct {
	metrics net.Listener
	enroll  net.Listener
}

func (o Options) bind(ctx context.Context) (listeners, error) {
	var bound listeners
	var err error

	if o.Enroll.Address != "" {
		host, _, _ := net.SplitHostPort(o.Enroll.Address) // A malformed address does not count as loopback.
		if o.Enroll.CertFile == "" && !listen.IsLoopback(host) {
			return listeners{}, exit.Usagef("tokens would cross the network in the clear; " +
				"add --enroll-cert and --enroll-key, or listen on 127.0.0.1:PORT behind a proxy with TLS")
		}
		bound.enroll, err = o.Enroll.Listen(ctx)
		if err != nil {
			return listeners{}, fmt.Errorf("--enroll-listen: %w", err)
		}
	}

	if o.Metrics.Address != "" {
		bound.metrics, err = o.Metrics.Listen(ctx)
		if err != nil {
			return listeners{}, fmt.Errorf("--metrics-listen: %w", err)
		}
	}
	return bound, nil
}

func (l listeners) addresses() Endpoints {
	var endpoints Endpoints
	if l.metrics != nil {
		endpoints.Metrics = l.metrics.Addr().String()
	}
	if l.enroll != nil {
		endpoints.Enroll = l.enroll.Addr().String()
	}
	return endpoints
}

// serve serves the endpoints in the background until stop is called. From the end of ctx on, /readyz fails.
func (l listeners) serve(ctx context.Context, s *session.Session, config session.Config) (stop func()) {
	var stops []func()
	if l.metrics != nil {
		stops = append(stops, listen.Serve(l.metrics, newMonitoringHandler(ctx, s, config.Metrics), config.Log))
	}
	if l.enroll != nil {
		stops = append(stops, listen.Serve(l.enroll, phonehome.NewHandler(s, config.Log), config.Log))
	}
	return func() {
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	}
}

func newMonitoringHandler(daemonCtx context.Context, temporal entity.Client, registry *metrics.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", registry.HTTPHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readinessTimeout)
		defer cancel()

		// Looking up any workflow reads from Temporal's database, which Temporal's own health check does not.
		_, err := entity.WorkflowStatus(ctx, temporal, protocol.ClusterID("-"))
		if err != nil || daemonCtx.Err() != nil {
			http.Error(w, "Temporal does not answer, or this worker is stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
