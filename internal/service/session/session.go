// Package session connects a command to Temporal: to an external one, or to the embedded one of its state directory.
//
// Start with Open. external.go dials an external Temporal, and embedded.go joins the embedded one, starting its
// process if none runs. host.go is the other side of that: the process that runs the embedded server. Workers, in
// workers.go, are the Temporal workers that a process runs over its session.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
)

// DefaultNamespace is the embedded server's namespace, and the default on an external Temporal.
const DefaultNamespace = "default"

const diskCheckInterval = 3 * time.Second

// Config is what a session needs from the process that opens it.
type Config struct {
	Settings    settings.Settings
	StartWorker StartWorker
	// AllowLocal lets workers for an external Temporal run local tasks. Those for the embedded one always do.
	AllowLocal bool
	// Log may be nil. The SDK's warnings then go to the state directory's log or, on an external Temporal, nowhere.
	Log *slog.Logger
	// Metrics may be nil.
	Metrics *metrics.Registry
}

// Session is a connection to Temporal.
type Session struct {
	client.Client
	Workers *Workers

	config Config
	// dir is empty on an external Temporal.
	dir statedir.Dir
	// recipient caches the public key of an external Temporal's workers.
	recipient seal.Recipient
	// cleanups run in reverse order when the session is closed.
	cleanups []func()
}

func newSession(config Config) *Session {
	s := &Session{config: config}
	s.Workers = &Workers{session: s}
	return s
}

// Open connects to the Temporal that the settings name. If they name none, it joins the state directory's embedded
// server, and starts that if it is not running.
func Open(ctx context.Context, config Config) (*Session, error) {
	s := newSession(config)
	connect := s.joinEmbedded
	if config.Settings.Temporal.Address != "" {
		connect = s.dialExternal
	}

	if err := connect(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.onClose(s.Client.Close)
	return s, nil
}

// Close stops the session's workers and disconnects. An on-demand server exits when its last session has closed.
func (s *Session) Close() {
	s.Workers.StopChangeWorkers()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}

func (s *Session) onClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// IsEmbedded reports whether the session is connected to the state directory's embedded server.
func (s *Session) IsEmbedded() bool { return s.dir != "" }

// Address returns the host and port on which Temporal listens.
func (s *Session) Address() string {
	if s.IsEmbedded() {
		return s.dir.ReadEndpoint().Address()
	}
	return s.config.Settings.Temporal.Address
}

// Namespace returns the Temporal namespace in use.
func (s *Session) Namespace() string {
	if s.IsEmbedded() {
		return DefaultNamespace
	}
	return cmp.Or(s.config.Settings.Temporal.Namespace, DefaultNamespace)
}

// WebURL returns the address of a workflow in the embedded Temporal Web, or "" on an external Temporal.
func (s *Session) WebURL(workflowID string) string {
	if !s.IsEmbedded() {
		return ""
	}
	query := url.Values{"query": {fmt.Sprintf("WorkflowId=%q", workflowID)}}
	return s.dir.ReadEndpoint().WebURL() + "/namespaces/" + DefaultNamespace + "/workflows?" + query.Encode()
}

// WatchDisk calls warn each time the embedded server's disk becomes full, until ctx ends. Temporal itself only retries
// its writes, so a full disk would otherwise look like a hang. On an external Temporal it returns at once.
func (s *Session) WatchDisk(ctx context.Context, warn func(error)) {
	if !s.IsEmbedded() {
		return
	}
	wasFull := false
	// The poll can end only with ctx, so its error says nothing.
	_ = wait.PollUntilContextCancel(ctx, diskCheckInterval, false, func(context.Context) (bool, error) {
		err := s.dir.CheckFreeSpace()
		if err != nil && !wasFull {
			warn(err)
		}
		wasFull = err != nil
		return false, nil
	})
}

// OpenStateDir opens the state directory that the settings name.
func OpenStateDir(s settings.Settings) (statedir.Dir, error) {
	if s.StateDir == "" {
		return "", errors.New("there is no home folder to keep state in; set SLIPWAY_STATE_DIR")
	}
	return statedir.Open(s.StateDir)
}

// withTelemetry adds the logger and the metrics handler to client options. Without a configured logger, the SDK's
// warnings and errors go to fallbackLog.
func (c Config) withTelemetry(options client.Options, fallbackLog io.Writer) client.Options {
	logger := c.Log
	if logger == nil {
		logger = slog.New(slog.NewTextHandler(fallbackLog, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	options.Logger = log.NewStructuredLogger(logger)

	if c.Metrics != nil {
		options.MetricsHandler = c.Metrics.TemporalHandler()
	}
	return options
}
