// Package starter is Slipway's command line. It starts, follows and prints workflows.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/buildinfo"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFailed  = 1
	exitUsage   = 2
	exitChanges = 3
)

// usageError is a fault in what was asked, found before anything was done.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// toldError is a failure that the command has already explained.
type toldError struct {
	// status is the exit status, if not the usual one.
	status int
}

func (toldError) Error() string { return "failed" }

// app is one invocation.
type app struct {
	console
	settings settings.Settings
	files    []string
	cluster  string
	// running is false until cobra has accepted the command line.
	running bool
	// kept is a connection that lasts as long as the command.
	kept  *session.Session
	queue queueFlags
	// draining is the connection whose attempts are being confirmed after an interrupt.
	draining atomic.Pointer[session.Session]
}

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	a := &app{console: console{in: os.Stdin, out: os.Stdout, progress: os.Stderr}}
	ctx, stop := a.watchInterrupts()
	defer stop()
	// Never touched, so it takes no memory. It keeps the collector from running all the time while the heap is small.
	defer runtime.KeepAlive(make([]byte, 96<<20))

	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if a.kept != nil {
		a.kept.Close()
	}
	if err != nil && !a.running {
		err = usagef("%w\nRun '%s --help' for usage", err, command.CommandPath())
	}
	return a.exit(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Slipway builds and runs server clusters from one YAML file.",
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			a.running = true
			if err := a.queue.check(); err != nil {
				return err
			}
			a.settings, err = settings.Load(command.Root().PersistentFlags())
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringArrayVarP(&a.files, "file", "f", nil, "spec `file`, or - for stdin; repeat it to lay overlays over the first (default cluster.yaml)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVarP(&a.yes, "yes", "y", false, "answer yes to any question, except to cancel a run that is under way")
	settings.AddFlags(flags)
	_ = root.MarkPersistentFlagFilename("file", "yaml", "yml", "json") // Fails only for a flag that does not exist.
	root.AddGroup(&cobra.Group{ID: "build", Title: "Build:"}, &cobra.Group{ID: "look", Title: "Look:"},
		&cobra.Group{ID: "steer", Title: "Steer:"}, &cobra.Group{ID: "serve", Title: "Serve:"})
	root.AddCommand(
		a.initCommand(), a.validateCommand(), a.planCommand(), a.applyCommand(), a.taskCommand(), a.convergeCommand(), a.publishCommand(), a.imageCommand(), a.destroyCommand(),
		a.statusCommand(), a.syncCommand(), a.logsCommand(), a.historyCommand(), a.exportCommand(), a.dagCommand(), a.doctorCommand(), a.sshCommand(),
		a.approveCommand(), a.pauseCommand(), a.resumeCommand(), a.cancelCommand(), a.stateCommand(), a.fipCommand(), a.nodeCommand(), a.etcdCommand(), a.kubeconfigCommand(),
		a.serverCommand(), a.workerCommand(), a.versionCommand(),
	)
	a.addQueueFlags(root)
	refuseEmptyValues(root)
	return root
}

// errorReport is what --json prints when a command has no result.
type errorReport struct {
	Error    string             `json:"error"`
	Problems []document.Problem `json:"problems,omitempty"`
}

func (a *app) exit(err error) int {
	if err == nil {
		return exitOK
	}
	told, ok := errors.AsType[toldError](err)
	if ok {
		return cmp.Or(told.status, exitFailed)
	}
	status, report := exitFailed, errorReport{Error: err.Error()}
	if _, ok := errors.AsType[usageError](err); ok {
		status = exitUsage
	}
	if errors.Is(err, context.Canceled) {
		report.Error = "interrupted"
	}
	if problems, ok := errors.AsType[*document.Problems](err); ok {
		status, report.Problems = exitUsage, problems.List()
		report.Error = problems.Summary()
		a.say("%v", problems)
	}
	a.say("slipway: %s", report.Error)
	if a.json {
		_ = printJSON(a.out, report) // The error has been told once already.
	}
	return status
}
