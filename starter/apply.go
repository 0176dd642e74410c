package starter

import (
	"context"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/text"
)

func (a *app) applyCommand() *cobra.Command {
	var flags runFlags
	var check, upload bool
	command := &cobra.Command{
		Use:     "apply",
		GroupID: "build",
		Short:   "Create the spec's servers and run their tasks",
		Long: `Create the spec's servers and run their tasks. Completed tasks are skipped, changed ones
are updated a few servers at a time, and no server is deleted.

An interrupted apply loses nothing: run it again to attach to the unfinished run.`,
		Example: "  slipway apply --check\n  slipway apply -f base.yaml -f production.yaml --exclude nas --yes",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case check:
				return a.check(command.Context(), flags, upload)
			case upload:
				return usagef("--upload goes with --check")
			}
			return a.apply(command.Context(), flags)
		},
	}
	a.addRunFlags(command, &flags, "take over hosts that carry another state's marker, or have lost their own")
	command.Flags().BoolVar(&check, "check", false, "only resolve, render and syntax-check every task, touching no host and no state")
	command.Flags().BoolVar(&upload, "upload", false, "with --check, also copy the rendered files to the hosts, with secrets masked")
	return command
}

func (a *app) apply(ctx context.Context, flags runFlags) error {
	wanted, err := a.gatherApply(ctx, flags)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, wanted.Identity, func(t *target) error {
		return t.run(ctx, wanted, flags.detach, func() error { return t.review(ctx, wanted) })
	})
}

func (a *app) gatherApply(ctx context.Context, flags runFlags) (application, error) {
	s, err := a.loadSpecWith(flags, "")
	if err != nil {
		return application{}, err
	}
	wanted, err := a.gather(ctx, s, flags)
	if err == nil {
		err = a.checkToken(wanted)
	}
	return wanted, err
}

func (a *app) checkToken(wanted application) error {
	switch {
	case !wanted.usesHetzner():
	case a.settings.Token == "":
		return usagef("the spec has Hetzner servers; set HCLOUD_TOKEN to an API token with read and write permission")
	case strings.ContainsFunc(a.settings.Token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return usagef("HCLOUD_TOKEN has spaces or other characters that no token has; copy it again")
	}
	return nil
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
	if !t.interactive() || t.yes || !wanted.usesHetzner() {
		return nil
	}
	states, err := t.statesOf(ctx, &wanted.Plan)
	var bought []string
	for i, server := range wanted.Plan.Servers {
		if err == nil && wanted.selected.Has(i) && server.Hetzner != nil && states[i].ProviderID == 0 {
			bought = append(bought, server.Name+" ("+server.Hetzner.Type+")")
		}
	}
	if len(bought) == 0 {
		return err
	}
	t.say("New at Hetzner: %s.", text.List(bought))
	return t.confirm(ctx, "Create "+text.Count(len(bought), "server")+"?")
}
