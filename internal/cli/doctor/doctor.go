// Package doctor has the two commands that check whether an apply could work, and report findings.
//
// Start with Run, which is slipway doctor. tasks.go has slipway apply --check, and state.go the checks of the embedded
// server's files.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/statedir"
)

// Run checks the spec, the keys, Temporal, the worker, the Hetzner token and the hosts, and prints the findings.
// After a check has failed, it still does those that do not depend on it.
func Run(ctx context.Context, connector *target.Connector, options prepare.Options) error {
	loaded, err := connector.LoadSpecWithEnrolled(ctx, options.Spec)
	if err != nil {
		return err
	}
	if _, err := options.Selection.Resolve(&loaded.Desired); err != nil {
		return err
	}
	report := &Report{Cluster: loaded.Cluster}
	report.add("spec", "valid, with "+text.Count(len(loaded.Desired.Servers), "server"), nil)

	request, keysErr := prepare.ForApplyOf(ctx, connector, loaded, options)
	report.add("keys and secrets", "readable on this machine", keysErr)
	hasKeys := keysErr == nil

	if err := request.CheckHetznerToken(connector.Settings.HetznerToken); err != nil {
		report.add("Hetzner", "", err)
		// The hosts can still be checked, without the malformed token.
		connector.Settings.HetznerToken = ""
	}

	hasConnected := false
	err = connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		hasConnected = true
		report.add("Temporal", fmt.Sprintf("namespace %s at %s", c.Session.Namespace(), c.Session.Address()), nil)
		report.add("worker", describeWorker(c.Session), nil)
		if err := checkState(ctx, c); err != nil {
			return err
		}
		if !hasKeys {
			return nil
		}
		return checkHostsAndProject(ctx, c, request, report)
	})
	if err != nil && hasConnected {
		report.addFailure("hosts", err)
	} else if err != nil {
		report.addFailure("Temporal", explainConnectionFailure(ctx, connector.Settings, err))
	}

	err = report.print(connector.Console, connector.Specs.ApplyHint())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// addFailure adds a check that has failed. Damage to the state directory gets a subject of its own, and its message is
// not shortened, since that has the commands with which to recover.
func (r *Report) addFailure(subject string, err error) {
	damage, isDamage := errors.AsType[*statedir.DamageError](err)
	if !isDamage {
		r.add(subject, "", err)
		return
	}
	r.Findings = append(r.Findings, protocol.InspectFinding{
		Subject: "state",
		Result:  protocol.InspectFailed,
		Detail:  damage.Message,
	})
}

func describeWorker(s *session.Session) string {
	switch {
	case !s.IsEmbedded():
		return "one is polling"
	case s.Workers.HasPersistentWorker():
		return "slipway server"
	}
	return "each command runs its own; --detach needs slipway server"
}

// checkHostsAndProject has a worker check itself and the hosts and, if the request needs Hetzner, compute a plan.
func checkHostsAndProject(ctx context.Context, c *target.Cluster, request prepare.Request, report *Report) error {
	stored, err := request.Store(ctx, c)
	if err != nil {
		return err
	}
	findings, err := c.Commands.Inspect(ctx, newInspectRequest(request, stored))
	if err != nil {
		return err
	}

	isWorkerUsable := findings[0].Result == protocol.InspectPassed
	if isWorkerUsable && request.HasHetznerServers() && c.Settings.HetznerToken != "" {
		plan, err := c.Commands.Plan(ctx, stored)
		if err == nil {
			err = plan.Err()
		}
		finding := protocol.NewInspectFinding("Hetzner", "the token works, and nothing stands in the way of the plan", err)
		findings = slices.Insert(findings, 1, finding)
	}
	report.Findings = append(report.Findings, findings...)
	return nil
}

func newInspectRequest(request prepare.Request, stored protocol.Request) protocol.InspectRequest {
	return protocol.InspectRequest{
		CheckWorkerRequest: protocol.CheckWorkerRequest{
			Cluster:     stored.Cluster,
			Desired:     stored.Desired,
			Credentials: stored.Credentials,
			Selected:    request.Selected,
		},
		ServerCount: len(request.Bundle.Desired.Servers),
	}
}
