package starter

import (
	"context"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

func (a *app) applyCommand() *cobra.Command {
	var flags runFlags
	var check, upload, allowDestroy bool
	var saved string
	command := &cobra.Command{
		Use:     "apply",
		GroupID: "build",
		Short:   "Show the plan, ask, and make the cluster what the spec says",
		Long: `Show the plan, ask, and make the cluster what the spec says. Completed tasks are skipped, and
servers in service change a few at a time. The run destroys nothing that the plan did not show.
It logs in to every selected host to compare its markers, unless --no-refresh is given, and
fails if one does not answer.
An interrupted apply loses nothing: run it again to attach to the unfinished run.`,
		Example: "  slipway apply --check\n  slipway apply -f base.yaml -f production.yaml --exclude nas --yes\n  slipway apply --plan reviewed.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			switch {
			case command.Flags().Changed("plan"):
				return a.applySaved(command, saved, flags.detach)
			case check:
				return a.check(ctx, flags, upload)
			case upload:
				return usagef("--upload goes with --check")
			}
			return a.onApply(ctx, flags, func(t *target, wanted application) error {
				return t.carryOut(ctx, wanted, flags.detach, consent{question: "Apply this plan?", guardsData: !allowDestroy, checksHosts: true, converges: wanted.Desired.HasKubeconfig()})
			})
		},
	}
	a.addApplyFlags(command, &flags)
	command.Flags().BoolVar(&allowDestroy, "allow-destroy", false,
		"let the plan delete servers, volumes, addresses, balancers and zones, lift protection, or drop a firewall")
	command.Flags().StringVar(&saved, "plan", "", "carry out the plan in this `file` without asking, unless it is stale")
	command.Flags().BoolVar(&check, "check", false, "only resolve, render and syntax-check every task, touching no host and no state")
	command.Flags().BoolVar(&upload, "upload", false, "with --check, also copy the rendered files to the hosts, with secrets masked")
	return command
}

// onApply reads and checks all that an apply needs, and connects.
func (a *app) onApply(ctx context.Context, flags runFlags, do func(*target, application) error) error {
	wanted, err := a.gatherApply(ctx, flags)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, wanted.Identity, func(t *target) error {
		if err := t.checkNames(wanted); err != nil {
			return err
		}
		return do(t, wanted)
	})
}

func (a *app) gatherApply(ctx context.Context, flags runFlags) (application, error) {
	s, err := a.loadFleet(ctx, flags, "")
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
	case wanted.publishesAtHetzner() && a.settings.HetznerToken == "":
		return usagef("the spec publishes at Hetzner; set HCLOUD_TOKEN to an API token with read and write permission")
	case !wanted.usesHetzner() && !wanted.publishesAtHetzner():
	case a.settings.HetznerToken == "":
		return usagef("the spec has Hetzner servers; set HCLOUD_TOKEN to an API token with read and write permission")
	case strings.ContainsFunc(a.settings.HetznerToken, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return usagef("HCLOUD_TOKEN has spaces or other characters that no token has; copy it again")
	}
	return nil
}
