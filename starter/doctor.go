package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/embedded"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

func (a *app) doctorCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:     "doctor",
		GroupID: "look",
		Short:   "Check the spec, Temporal, the worker, the token, the keys and every host",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.doctor(command.Context(), flags) },
	}
	a.addSelectionFlags(command, &flags.selection)
	addIPFlag(command, &flags.ip)
	return command
}

// doctor goes on after a failure wherever the next check does not need what failed.
func (a *app) doctor(ctx context.Context, flags runFlags) error {
	s, err := a.loadFleet(ctx, flags, "")
	if err != nil {
		return err
	}
	if _, _, err := flags.resolve(&s.Desired); err != nil {
		return err
	}
	report := findings{Cluster: s.Cluster}
	add := func(subject, detail string, err error) {
		report.Findings = append(report.Findings, protocol.NewInspectFinding(subject, detail, err))
	}
	add("spec", "valid, with "+text.Count(len(s.Desired.Servers), "server"), nil)
	wanted, gatherErr := a.gather(ctx, s, flags)
	add("keys and secrets", "readable on this machine", gatherErr)
	tokenErr := a.checkToken(wanted)
	if gatherErr == nil && tokenErr != nil {
		add("Hetzner", "", tokenErr)
		a.settings.HetznerToken = ""
	}
	connected := false
	err = a.onSpec(ctx, s.Identity, func(t *target) error {
		connected = true
		add("Temporal", fmt.Sprintf("namespace %s at %s", t.session.Namespace(), t.session.Address()), nil)
		add("worker", t.session.DescribeWorker(), nil)
		if err := t.checkState(ctx); err != nil {
			return err
		}
		if gatherErr != nil {
			return nil //nolint:nilerr // It is among the findings.
		}
		found, err := t.inspect(ctx, wanted, false)
		report.Findings = append(report.Findings, found...)
		return err
	})
	if err != nil && !connected {
		err = a.blameDatabase(ctx, err)
	}
	damage, damaged := errors.AsType[*statedir.DamageError](err)
	if damaged {
		// In full, and with its commands on lines of their own.
		report.Findings = append(report.Findings, protocol.InspectFinding{Subject: "state", Result: protocol.InspectFailed, Detail: damage.Message})
	} else if err != nil && connected {
		add("hosts", "", err)
	} else if err != nil {
		add("Temporal", "", err)
	}
	return cmp.Or(ctx.Err(), a.conclude(report, "slipway apply --check, then slipway apply"))
}

// checkState looks at all of the embedded server's database, and at whether the key opens this very cluster.
func (t *target) checkState(ctx context.Context) error {
	if !t.session.IsEmbedded() {
		return nil
	}
	dir, err := session.OpenStateDir(t.settings)
	if err != nil {
		return err
	}
	if err := dir.CheckFiles(); err != nil {
		return err
	}
	if err := embedded.CheckIntegrity(ctx, dir.DatabasePath()); err != nil {
		return dir.WithRecoverySteps(err)
	}
	key, err := dir.Key()
	if err != nil || t.state.HashKey == "" || t.state.Destroyed {
		return err
	}
	if _, err := key.Open(t.state.HashKey); err != nil {
		return dir.WrongKeyError()
	}
	return nil
}

// blameDatabase returns the damage in the embedded server's database, if it has any, and otherwise the failure.
func (a *app) blameDatabase(ctx context.Context, failure error) error {
	if a.settings.Temporal.Address != "" {
		return failure
	}
	dir, err := session.OpenStateDir(a.settings)
	if err != nil || dir.CheckFiles() != nil {
		return failure
	}
	err = embedded.CheckIntegrity(ctx, dir.DatabasePath())
	_, damaged := errors.AsType[*statedir.DatabaseError](err)
	if damaged {
		return dir.WithRecoverySteps(err)
	}
	return failure
}

// inspect has a worker look at the cloud and the hosts.
func (t *target) inspect(ctx context.Context, wanted application, upload bool) (found []protocol.InspectFinding, err error) {
	request := wanted.request
	if err := t.store(ctx, wanted, &request); err != nil {
		return nil, err
	}
	inspection := protocol.InspectRequest{
		CheckWorkerRequest: protocol.CheckWorkerRequest{Cluster: request.Cluster, Desired: request.Desired, Credentials: request.Credentials, Selected: wanted.selected},
		ServerCount:        len(wanted.Desired.Servers), Upload: upload,
	}
	options := client.StartWorkflowOptions{ID: "inspect/" + request.Cluster + "/" + uuid.NewString(), TaskQueue: protocol.MainQueue, WorkflowExecutionTimeout: time.Hour}
	run, err := t.session.ExecuteWorkflow(ctx, options, protocol.InspectWorkflow, inspection)
	if err == nil {
		err = run.Get(ctx, &found)
	}
	if err != nil || upload || !wanted.usesHetzner() || t.settings.HetznerToken == "" || found[0].Result != protocol.InspectPassed {
		return found, err
	}
	_, result, planErr := t.preview(ctx, request)
	if planErr == nil {
		planErr = result.Err()
	}
	return slices.Insert(found, 1, protocol.NewInspectFinding("Hetzner", "the token works, and nothing stands in the way of the plan", planErr)), nil
}

type findings struct {
	Cluster  string                    `json:"cluster"`
	Findings []protocol.InspectFinding `json:"findings"`
}

func (f findings) Write(out io.Writer) {
	var rows [][]string
	for _, finding := range f.Findings {
		rows = append(rows, []string{string(finding.Result), finding.Subject, finding.Detail})
	}
	render.WriteTable(out, rows)
}

// conclude prints findings, and fails if any has.
func (a *app) conclude(report findings, next string) error {
	if err := a.print(report); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Findings, func(f protocol.InspectFinding) bool { return f.Result == protocol.InspectFailed }) {
		return toldError{}
	}
	a.hint(next)
	return nil
}
