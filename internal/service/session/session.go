// Package session connects a command to Temporal: an external one, or the embedded one of its state directory.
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

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/worker"
)

// Namespace is the embedded server's, and the default on an external one.
const Namespace = "default"

// Session is a connection to Temporal.
type Session struct {
	client.Client
	// AllowLocal lets workers for an external Temporal run local tasks. Those of the embedded one always do.
	AllowLocal bool
	// Observer is what the session's workers tell of their work.
	Observer Observer
	settings settings.Settings
	// dir is empty on an external Temporal.
	dir       statedir.Dir
	recipient seal.Recipient
	closers   []func()
	// changeWorkers stop the workers that carry out changes. driving has the queues that a command polls.
	changeWorkers []func()
	driving       []string
	// releaseCluster is set while the session counts as the driver of a cluster's run.
	releaseCluster func()
	guards         *ssh.PendingConfirmations
}

// Open connects. Without a Temporal address it joins the state directory's server, or starts one.
func Open(ctx context.Context, s settings.Settings, observer Observer) (*Session, error) {
	session := &Session{settings: s, Observer: observer}
	connect := session.join
	if s.Temporal.Address != "" {
		connect = session.dial
	}
	if err := connect(ctx); err != nil {
		session.Close()
		return nil, err
	}
	session.atClose(session.Client.Close)
	return session, nil
}

// Observer is zero for a command that nobody watches. Its warnings then go to the state directory's log, if it has one.
type Observer struct {
	Log     *slog.Logger
	Metrics *metrics.Registry
}

func (o Observer) clientOptions(options client.Options, fallback io.Writer) client.Options {
	logger := cmp.Or(o.Log, slog.New(slog.NewTextHandler(fallback, &slog.HandlerOptions{Level: slog.LevelWarn})))
	options.Logger = log.NewStructuredLogger(logger)
	if o.Metrics != nil {
		options.MetricsHandler = o.Metrics.TemporalHandler()
	}
	return options
}

func (s *Session) dial(ctx context.Context) error {
	options, err := s.settings.ClientOptions()
	if err != nil {
		return fmt.Errorf("the TEMPORAL_ settings: %w", err)
	}
	options.Namespace = s.Namespace()
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, quickReconnects(), patientPolls(), explainedRefusals(options.Namespace))
	options = s.Observer.clientOptions(options, io.Discard)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	s.Client, err = client.DialContext(ctx, options)
	_, refused := errors.AsType[*serviceerror.PermissionDenied](err)
	if refused {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach Temporal at %s: %w; check TEMPORAL_ADDRESS and the TEMPORAL_TLS_ settings", options.HostPort, err)
	}
	return nil
}

func (s *Session) atClose(do func()) { s.closers = append(s.closers, do) }

// Close stops the session's workers, and lets an on-demand server go.
func (s *Session) Close() {
	s.StopChanges()
	for _, do := range slices.Backward(s.closers) {
		do()
	}
	s.closers = nil
}

// IsEmbedded reports whether Temporal is the state directory's.
func (s *Session) IsEmbedded() bool { return s.dir != "" }

// Address is where Temporal listens.
func (s *Session) Address() string {
	if s.IsEmbedded() {
		return s.dir.ReadEndpoint().Address()
	}
	return s.settings.Temporal.Address
}

// Namespace is the one in use.
func (s *Session) Namespace() string {
	if s.IsEmbedded() {
		return Namespace
	}
	return cmp.Or(s.settings.Temporal.Namespace, Namespace)
}

// WebURL returns a workflow's page in the embedded Temporal Web, or "" on an external Temporal.
func (s *Session) WebURL(workflowID string) string {
	if !s.IsEmbedded() {
		return ""
	}
	query := url.Values{"query": {fmt.Sprintf("WorkflowId=%q", workflowID)}}
	return s.dir.ReadEndpoint().WebURL() + "/namespaces/" + Namespace + "/workflows?" + query.Encode()
}

// Work runs a worker until the session is closed.
func (s *Session) Work(ctx context.Context, options worker.Options) error {
	dir, err := OpenStateDir(s.settings)
	if err != nil {
		return err
	}
	options.Key, err = s.workerKey(ctx)
	if err != nil {
		return err
	}
	options.AgentSocket = s.settings.AgentSocket
	if s.AllowLocal || s.IsEmbedded() {
		options.LocalDir = dir.LocalTasksPath()
	}
	if s.guards == nil {
		s.guards = ssh.NewPendingConfirmations()
	}
	options.Metrics, options.Log, options.Guards = s.Observer.Metrics, s.Observer.Log, s.guards
	options.QueuesPerCluster = s.IsEmbedded()
	stop, err := worker.Start(s.Client, options)
	if err != nil {
		return fmt.Errorf("starting a worker: %w", err)
	}
	if options.ServeChanges || len(options.OnlyQueues) > 0 {
		s.changeWorkers = append(s.changeWorkers, stop)
	} else {
		s.atClose(stop)
	}
	return nil
}

// OpenStateDir opens the state directory that the settings name.
func OpenStateDir(s settings.Settings) (statedir.Dir, error) {
	if s.StateDir == "" {
		return "", errors.New("there is no home folder to keep state in; set SLIPWAY_STATE_DIR")
	}
	return statedir.Open(s.StateDir)
}

// Key returns the workers' key. The embedded server's is always its state directory's, so that a backup has it.
func Key(s settings.Settings) (seal.Key, error) {
	if s.KeyFile != "" && s.Temporal.Address != "" {
		return statedir.ReadKey(s.KeyFile)
	}
	dir, err := OpenStateDir(s)
	if err != nil {
		return seal.Key{}, err
	}
	return dir.Key()
}

// OwnKey returns the embedded workers' key. An external Temporal's workers do not share theirs, so there it opens nothing.
func (s *Session) OwnKey() (seal.Key, error) {
	if s.IsEmbedded() {
		return Key(s.settings)
	}
	return seal.NewKey()
}

// WatchDisk calls warn when the embedded server's disk is full, which Temporal answers only by trying again. It ends with ctx.
func (s *Session) WatchDisk(ctx context.Context, warn func(error)) {
	for full := false; s.IsEmbedded(); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(3 * time.Second):
		}
		err := s.dir.CheckFreeSpace()
		if err != nil && !full {
			warn(err)
		}
		full = err != nil
	}
}
