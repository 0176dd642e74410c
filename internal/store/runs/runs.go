// Package runs is the client side of the Run workflow: it starts runs, follows them, and steers them.
//
// A cluster admits one run at a time. Start with Cluster, which finds the cluster's active run. Then:
//   - Launcher starts a run. If another is active, it attaches to that one, waits for it, or supersedes it.
//   - Follow executes a run if no other process does, and reports its progress.
//   - Controller pauses, resumes, approves and cancels the active run.
package runs

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/store/watch"
)

// Workers is this process's view of the workers that execute runs. Without a persistent worker, a run's changes make
// progress only while some command runs a worker for them.
type Workers interface {
	// DescribeRunWorker names what would execute the cluster's run at this moment, or returns "" if nothing would.
	DescribeRunWorker(cluster string) string
	// AnnounceRunWorker tells other commands that this process is about to execute the cluster's run.
	AnnounceRunWorker(ctx context.Context, cluster string) error
	// EnsureRunWorker has this process execute the cluster's run, unless a persistent worker does.
	EnsureRunWorker(ctx context.Context, cluster string) error
	// StopChangeWorkers undoes AnnounceRunWorker and EnsureRunWorker.
	StopChangeWorkers()
	// CheckAlive is for after a query has got no answer. It returns nil if a worker answers now.
	CheckAlive(ctx context.Context) error
}

// Operator is the person or script that has given the command.
type Operator interface {
	// Actor identifies the operator in a run's history.
	Actor() string
	// Say prints a line of progress.
	Say(format string, args ...any)
	// FormatTime formats a time for a message.
	FormatTime(t time.Time) string
	// NewProgress returns a function that displays the successive views of one run.
	NewProgress() func(watch.View)

	// Confirm asks a question, and returns nil if the answer is yes.
	Confirm(ctx context.Context, question string) error
	// AssumesYes reports whether Confirm agrees without asking, as it does with --yes.
	AssumesYes() bool
	// IsInteractive reports whether there is a terminal on which to ask.
	IsInteractive() bool
}
