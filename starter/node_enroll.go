package starter

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/enroll"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
)

const machineArgumentHelp = "MACHINE is its machine ID, its hostname or the fingerprint of its host key."

func newNodeEnrollScriptCommand(a *app) *cobra.Command {
	var options enroll.TokenOptions
	command := &cobra.Command{
		Use:     "enroll-script",
		Short:   "Create a token, and print a curl line and a cloud-init snippet that enroll a machine",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return options.Validate() },
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			return enroll.CreateToken(ctx, c, options)
		}),
	}

	addClusterFlag(command, a)
	flags := command.Flags()
	flags.StringVar(&options.URL, "url", "", "where machines reach the endpoint (default: enrollment.url)")
	flags.StringVar(&options.PinFile, "pin", "",
		"have machines trust only the key in this certificate `file`, in place of their certificate authorities")
	flags.DurationVar(&options.TTL, "ttl", 24*time.Hour, "how long the token is valid")
	flags.StringArrayVar(&options.Labels, "label", nil, "a `KEY=VALUE` for the machine to report; can be repeated")
	flags.BoolVar(&options.Revoke, "revoke", false, "revoke all earlier tokens")
	return command
}

func newNodeApproveCommand(a *app) *cobra.Command {
	const short = "Enroll a machine that is pending, and run its tasks"
	var rule, pool string
	command := &cobra.Command{
		Use:   "approve MACHINE",
		Short: short,
		Long:  short + ". " + machineArgumentHelp,
		Args:  cobra.ExactArgs(1),
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			var template string
			switch {
			case rule != "":
				template = desired.RuleTemplate(rule)
			case pool != "":
				template = desired.PoolTemplate(pool)
			}
			return enroll.Approve(ctx, c, args[0], template)
		}),
	}

	addClusterFlag(command, a)
	command.Flags().StringVar(&rule, "rule", "", "treat it as if the rule with this `name` had matched")
	command.Flags().StringVar(&pool, "pool", "", "put it in the pool with this `name`")
	command.MarkFlagsMutuallyExclusive("rule", "pool")
	return command
}

func newNodeRejectCommand(a *app) *cobra.Command {
	const short = "Reject a machine that is pending"
	var forget bool
	command := &cobra.Command{
		Use:   "reject MACHINE",
		Short: short,
		Long:  short + ". " + machineArgumentHelp,
		Args:  cobra.ExactArgs(1),
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			if forget {
				return enroll.Forget(ctx, c, args[0])
			}
			return enroll.Reject(ctx, c, args[0])
		}),
	}

	addClusterFlag(command, a)
	command.Flags().BoolVar(&forget, "forget", false, "only drop its claim, so that it can phone home again")
	return command
}
