package starter

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/service/listen"
	"github.com/slipway/slipway/internal/service/phonehome"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/entity"
)

// loadFleet is loadSpecWith and, for a spec that takes in machines, adds those that have enrolled.
func (a *app) loadFleet(ctx context.Context, flags runFlags, task string) (*spec.Spec, error) {
	s, err := a.loadSpecWith(flags, task)
	if err != nil || s.Desired.Enrollment == nil {
		return s, err
	}
	// The command's next connection then finds the embedded server running.
	if a.kept == nil {
		a.kept, err = a.open(ctx, s.Identity)
		if err != nil {
			return nil, err
		}
	}
	return s, a.onSpec(ctx, s.Identity, func(t *target) error {
		register, err := entity.Fleet(ctx, t.session, t.state)
		if err != nil {
			return err
		}
		if err := s.Enroll(register.EnrolledMachines()); err != nil {
			return usageError{err}
		}
		return nil
	})
}

// enrolling returns the applied plan, if that takes in machines.
func (t *target) enrolling(ctx context.Context) (applied *desired.Cluster, err error) {
	if t.state.UnlessDestroyed().Desired != "" {
		applied, err = t.blobs.Desired(ctx, t.state.Cluster, t.state.Desired)
	}
	if err == nil && (applied == nil || applied.Enrollment == nil) {
		err = fmt.Errorf("cluster %s takes in no machines; add an enrollment section to its spec, and run slipway apply", t.state.Cluster)
	}
	return applied, err
}

type invitationFlags struct {
	url, pin string
	ttl      time.Duration
	labels   []string
	revoke   bool
}

func (a *app) enrollScriptCommand() *cobra.Command {
	var flags invitationFlags
	command := &cobra.Command{
		Use: "enroll-script", Short: "Make a token, and print a curl line and a cloud-init snippet that enroll a machine", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if flags.ttl <= 0 || flags.ttl > 366*24*time.Hour {
				return usagef("--ttl takes a duration of up to a year, such as 30m or 720h")
			}
			for _, label := range flags.labels {
				if !strings.Contains(label, "=") || strings.ContainsFunc(label, func(r rune) bool { return r == ',' || unicode.IsControl(r) }) {
					return usagef("--label takes KEY=VALUE, with no comma, and %q is not that", label)
				}
			}
			return a.onCluster(command.Context(), func(t *target) error { return t.invite(command.Context(), flags) })
		},
	}
	a.addClusterFlag(command)
	command.Flags().StringVar(&flags.url, "url", "", "where machines reach the endpoint (default: enrollment.url)")
	command.Flags().StringVar(&flags.pin, "pin", "", "have machines trust only the key in this certificate `file`, in place of their authorities")
	command.Flags().DurationVar(&flags.ttl, "ttl", 24*time.Hour, "how long the token lasts")
	command.Flags().StringArrayVar(&flags.labels, "label", nil, "a `KEY=VALUE` for the machine to report; can be repeated")
	command.Flags().BoolVar(&flags.revoke, "revoke", false, "end all earlier tokens")
	return command
}

func (t *target) invite(ctx context.Context, flags invitationFlags) error {
	applied, err := t.enrolling(ctx)
	if err != nil {
		return err
	}
	base := strings.TrimRight(cmp.Or(flags.url, applied.Enrollment.URL), "/")
	if parsed, err := url.Parse(base); err != nil || parsed.Host == "" || parsed.Scheme != "https" && (parsed.Scheme != "http" || !listen.IsLoopback(parsed.Hostname())) {
		return usagef("machines need an https:// URL to call, or an http:// one on loopback; set enrollment.url and apply, or use --url")
	}
	pinned, err := readCertificate(flags.pin)
	if err != nil {
		return usagef("--pin: %w", err)
	}
	register, err := entity.Fleet(ctx, t.session, t.state)
	register.Amend(enrollment.Amendment{RevokeTokens: flags.revoke}, time.Now())
	if err != nil || len(register.Tokens) >= enrollment.MaxTokens {
		return cmp.Or(err, fmt.Errorf("%d tokens are valid already; add --revoke to end them", len(register.Tokens)))
	}
	secret, token := enrollment.NewToken(time.Now().Add(flags.ttl), whoAsks())
	if err := entity.AmendFleet(ctx, t.session, t.state, enrollment.Amendment{Token: &token, RevokeTokens: flags.revoke}); err != nil {
		return err
	}
	return t.print(phonehome.NewInstructions(base+phonehome.Path(t.state.Cluster), secret, token.Expires, pinned, flags.labels))
}

func readCertificate(path string) (*x509.Certificate, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // None is wanted.
	}
	content, err := fileio.Read(path, fileio.MaxKeyBytes)
	if err == nil {
		content, err = text.Decode(content)
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("%s has no certificate in it; name the endpoint's PEM file", path))
}

// heldCommand is about one machine that is pending, or has been rejected.
func (a *app) heldCommand(name, short string, do func(context.Context, *target, enrollment.HeldClaim) error) *cobra.Command {
	command := &cobra.Command{
		Use: name + " MACHINE", Short: short, Long: short + ". MACHINE is its machine ID, its hostname or the fingerprint of its host key.", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.onCluster(ctx, func(t *target) error {
				register, err := entity.Fleet(ctx, t.session, t.state)
				if err != nil {
					return err
				}
				held, err := register.FindHeldClaim(args[0])
				if err != nil {
					return usageError{err}
				}
				return do(ctx, t, held)
			})
		},
	}
	a.addClusterFlag(command)
	return command
}

func (a *app) nodeApproveCommand() *cobra.Command {
	var rule, pool string
	command := a.heldCommand("approve", "Take in a machine that is pending, and run its tasks", func(ctx context.Context, t *target, held enrollment.HeldClaim) error {
		switch {
		case rule != "":
			return t.approveMachine(ctx, held, desired.RuleTemplate(rule))
		case pool != "":
			return t.approveMachine(ctx, held, desired.PoolTemplate(pool))
		}
		return t.approveMachine(ctx, held, "")
	})
	command.Flags().StringVar(&rule, "rule", "", "treat it as if the rule with this `name` had matched")
	command.Flags().StringVar(&pool, "pool", "", "put it in the pool with this `name`")
	command.MarkFlagsMutuallyExclusive("rule", "pool")
	return command
}

func (t *target) approveMachine(ctx context.Context, held enrollment.HeldClaim, template string) error {
	applied, err := t.enrolling(ctx)
	if err != nil {
		return err
	}
	if template != "" && applied.Enrollment.Template(template) == nil {
		return usagef("the applied spec has no %s that machines can join; a control plane needs a rule", strings.Replace(template, ":", " ", 1))
	}
	proposal, err := entity.BuildProposal(ctx, t.session, t.state, applied, held.Claim, template)
	if err != nil {
		return err
	}
	var becomes string
	known := enrollment.FindServer(applied, held.MachineID)
	if known != nil {
		becomes = known.Name
	} else {
		becomes = "a new server with the role " + applied.Enrollment.Template(proposal.Template).Role
	}
	t.say("%s says that it is machine %s, at %s, with the host key %s.\nIt is %s: %s.", cmp.Or(held.Hostname, "A machine"), held.MachineID, proposal.Address, held.HostKey.Fingerprint(), held.Status, held.Reason)
	if err := t.confirm(ctx, "Take it in as "+becomes+", and give it that server's secrets?"); err != nil {
		return err
	}
	proposal.ApprovedBy = whoAsks()
	verdict, err := entity.SubmitProposal(ctx, t.session, t.state, proposal)
	if err != nil || verdict.Status != enrollment.Enrolled {
		return cmp.Or(err, fmt.Errorf("it was not taken in: %s", verdict.Reason))
	}
	next := "Its tasks run now; see slipway status."
	if !t.session.HasPersistentWorker() {
		next = "Run slipway apply."
	}
	return t.print(admitted{Cluster: t.state.Cluster, Server: verdict.Name, MachineID: held.MachineID, next: next})
}

type admitted struct {
	Cluster   string `json:"cluster"`
	Server    string `json:"server"`
	MachineID string `json:"machine_id"`
	next      string
}

func (a admitted) Write(out io.Writer) {
	fmt.Fprintf(out, "Machine %s is %s. %s\n", a.MachineID, a.Server, a.next)
}

func (a *app) nodeRejectCommand() *cobra.Command {
	var forget bool
	command := a.heldCommand("reject", "Turn away a machine that is pending", func(ctx context.Context, t *target, held enrollment.HeldClaim) error {
		amendment, outcome := enrollment.Amendment{Reject: &held.Claim, By: whoAsks()}, "is rejected, also if it calls again"
		if forget {
			amendment, outcome = enrollment.Amendment{Dismiss: &held.Claim}, "is forgotten"
		}
		if err := entity.AmendFleet(ctx, t.session, t.state, amendment); err != nil {
			return err
		}
		return t.print(notice{Cluster: t.state.Cluster, Message: "Machine " + held.MachineID + " " + outcome + "."})
	})
	command.Flags().BoolVar(&forget, "forget", false, "only drop its claim, so that it can call again")
	return command
}
