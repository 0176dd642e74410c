package starter

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

func (a *app) serverCommand() *cobra.Command {
	var wanted statedir.Endpoint
	var flags serviceFlags
	command := &cobra.Command{
		Use:     "server",
		GroupID: "serve",
		Short:   "Keep the embedded Temporal, Temporal Web and a worker running",
		Long: `Keep the embedded Temporal, Temporal Web and a worker running, on loopback.

Other commands with the same state directory use it, and their runs go on when they end.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), wanted, flags) },
	}
	command.Flags().IntVar(&wanted.Port, "port", 0, "Temporal's `port` (default: the last one used, or a free one)")
	command.Flags().IntVar(&wanted.WebPort, "web-port", 0, "Temporal Web's `port` (default: the last one used, or a free one)")
	command.Flags().BoolVar(&wanted.OnDemand, session.OnDemandFlag, false, "")
	command.Flags().Lookup(session.OnDemandFlag).Hidden = true
	addServiceFlags(command, &flags)
	command.AddCommand(a.serverStatusCommand(), a.serverStopCommand(), a.serverEnvCommand(), a.serverBackupCommand(), a.serverRestoreCommand(), a.serverResetCommand(), a.serverSetupCommand(), a.rotateKeyCommand())
	return command
}

func (a *app) serve(ctx context.Context, wanted statedir.Endpoint, flags serviceFlags) error {
	host := session.Host{Settings: a.settings, Launch: launch, Wanted: wanted}
	switch {
	case wanted.OnDemand:
		return host.ServeOnDemand(ctx)
	case a.settings.Temporal.Address != "":
		return usagef("TEMPORAL_ADDRESS is set, so commands would not use this server; unset it, or run slipway worker")
	case min(wanted.Port, wanted.WebPort) < 0, max(wanted.Port, wanted.WebPort) > 65535, wanted.Port != 0 && wanted.Port == wanted.WebPort:
		return usagef("--port and --web-port take two different numbers from 1 to 65535")
	}
	s, err := flags.open(ctx, a.progress)
	if err != nil {
		return err
	}
	host.Observer = s.Observer
	return host.Serve(ctx, func(connection *session.Session, endpoint statedir.Endpoint) error {
		if endpoint.OnDemand {
			a.say("Another command had started the server already; keeping it running, on its ports.")
		}
		return s.run(ctx, a, connection, func(at endpoints) error {
			return a.print(serving{Address: endpoint.Address(), Namespace: session.Namespace, Web: endpoint.WebURL(), StateDir: a.settings.StateDir, endpoints: at})
		})
	})
}

func launch(ctx context.Context, dir statedir.Dir, wanted, former statedir.Endpoint, logs io.Writer) (_ statedir.Endpoint, err error) {
	choose := func(asked, last, other int) (int, error) {
		if asked == 0 {
			return embedded.FreePort(ctx, last, other)
		}
		if err := embedded.CheckPort(ctx, asked); err != nil {
			return 0, fmt.Errorf("%w; choose another port", err)
		}
		return asked, nil
	}
	wanted.Port, err = choose(wanted.Port, former.Port, wanted.WebPort)
	if err != nil {
		return wanted, err
	}
	wanted.WebPort, err = choose(wanted.WebPort, former.WebPort, wanted.Port)
	if err != nil {
		return wanted, err
	}
	certificate, err := dir.Certificate()
	wanted.WebSecret = strings.ToLower(rand.Text())
	if err != nil {
		return wanted, err
	}
	return wanted, embedded.Start(ctx, embedded.Options{
		Certificate: certificate.Path, WebSecret: wanted.WebSecret,
		Database: dir.DatabasePath(), Namespace: session.Namespace, SearchAttributes: protocol.SearchAttributes(),
		Port: wanted.Port, WebPort: wanted.WebPort, Log: logs,
	})
}

type serving struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	Web       string `json:"web"`
	StateDir  string `json:"state_dir"`
	endpoints
}

func (s serving) Write(out io.Writer) {
	fmt.Fprintf(out, "Temporal:     %s (namespace %s)\nTemporal Web: %s\nState:        %s\n", s.Address, s.Namespace, s.Web, s.StateDir)
	s.write(out)
	fmt.Fprintln(out, "Ready. Stop with Ctrl-C; unfinished runs go on at the next start.")
}
