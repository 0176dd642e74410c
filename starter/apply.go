package starter

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/bundle"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

type applyFlags struct {
	filter        cluster.Filter
	force, detach bool
}

func (a *app) applyCommand() *cobra.Command {
	var flags applyFlags
	command := &cobra.Command{
		Use:     "apply",
		GroupID: "build",
		Short:   "Create the spec's servers and run their tasks",
		Long: `Create the spec's servers and run their tasks. Completed tasks are skipped, and nothing is deleted.

An interrupted apply loses nothing: run it again to attach to the unfinished run.`,
		Example: "  slipway apply\n  slipway apply -f base.yaml -f production.yaml --exclude nas --yes",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.apply(command.Context(), flags) },
	}
	a.addFilterFlags(command, &flags.filter)
	command.Flags().BoolVar(&flags.force, "force", false, "take over hosts that carry another state's marker, or have lost their own")
	command.Flags().BoolVar(&flags.detach, "detach", false, "start the run and return; needs slipway server or an external Temporal")
	return command
}

func (a *app) apply(ctx context.Context, flags applyFlags) error {
	wanted, err := a.gather(flags)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, wanted.Identity, func(t *target) error {
		if err := t.checkDetach(flags.detach); err != nil {
			return err
		}
		workflowID, err := t.launch(ctx, wanted.request, func(request *protocol.Request) error {
			if err := t.review(ctx, wanted); err != nil {
				return err
			}
			return t.store(ctx, wanted, request)
		})
		if err != nil {
			return err
		}
		return t.finish(ctx, wanted.request, workflowID, flags.detach)
	})
}

// application is a spec that is ready to be stored and run.
type application struct {
	*bundle.Bundle
	request  protocol.Request
	selected dag.Set
}

// gather does all the checking that needs no connection.
func (a *app) gather(flags applyFlags) (application, error) {
	s, err := a.loadSpec()
	if err != nil {
		return application{}, err
	}
	b, err := bundle.Gather(s)
	if err != nil {
		return application{}, err
	}
	selected, err := flags.filter.Select(s.Plan.ServerNames())
	if err != nil {
		return application{}, usageError{err}
	}
	if slices.ContainsFunc(dag.Pick(selected, s.Plan.Servers), func(server plan.Server) bool { return server.Hetzner != nil }) {
		if a.settings.Token == "" {
			return application{}, usagef("the spec has Hetzner servers; set HCLOUD_TOKEN to an API token with read and write permission")
		}
		if strings.ContainsFunc(a.settings.Token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }) {
			return application{}, usagef("HCLOUD_TOKEN has spaces or other characters that no token has; copy it again")
		}
	}
	return application{Bundle: b, selected: selected, request: protocol.Request{
		Cluster: s.Cluster, Operation: cluster.Apply, Plan: b.Digest, Filter: flags.filter, Force: flags.force, RequestedBy: whoAsks(),
	}}, nil
}

// review says what the apply leaves behind and what it buys, and asks a person before the buying.
func (t *target) review(ctx context.Context, wanted application) error {
	roster, _, err := t.state.NextRoster(&wanted.Plan)
	if err != nil {
		return err
	}
	if dropped := cluster.Names(roster[len(wanted.Plan.Servers):]); len(dropped) > 0 {
		t.say("No longer in the spec, and left alone: %s. Remove each with slipway destroy --server NAME.", text.List(dropped))
	}
	known := map[string]bool{}
	for _, member := range t.state.Roster {
		known[member.Name] = true
	}
	var bought []string
	for _, server := range dag.Pick(wanted.selected, wanted.Plan.Servers) {
		if server.Hetzner != nil && !known[server.Name] && !known[server.RenamedFrom] {
			bought = append(bought, server.Name+" ("+server.Hetzner.Type+")")
		}
	}
	if len(bought) == 0 {
		return nil
	}
	t.say("New at Hetzner: %s.", text.List(bought))
	if !t.interactive() {
		return nil
	}
	return t.confirm(ctx, "Create "+text.Count(len(bought), "server")+"?")
}

func (t *target) store(ctx context.Context, wanted application, request *protocol.Request) error {
	secrets, err := t.secrets(ctx)
	if err != nil {
		return err
	}
	// A token is stored only for a cluster that has a use for it.
	if !wanted.Plan.UsesHetzner() && !t.state.Project.Bound() {
		secrets.Token = ""
	}
	request.Credentials, err = wanted.Store(ctx, t.blobs, secrets)
	return err
}
