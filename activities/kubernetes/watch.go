package kubernetes

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// watchGate polls a gate until its observation changes or the watch is over. The polling is done here and not in the
// workflow, so that a check that finds nothing new adds nothing to the history.
func (a gateActivities) watchGate(
	ctx context.Context, request protocol.WatchGateRequest,
) (converge.Observation, error) {
	startedAt := time.Now()
	// The time that was spent waiting for a worker, or on a worker that died, counts as part of the watch.
	info := activity.GetInfo(ctx)
	alreadySpent := info.StartedTime.Sub(info.ScheduledTime)
	deadline := startedAt.Add(time.Duration(request.Duration) - alreadySpent)

	found, err := a.connector.findAccess(ctx, request.KubeRef)
	if err != nil {
		return converge.Observation{}, err
	}
	serviceChecks, err := a.serviceChecksWithSecrets(found)
	if err != nil {
		return converge.Observation{}, err
	}

	watcher := &gateWatcher{
		connector:     a.connector,
		access:        found,
		serviceChecks: serviceChecks,
		watch:         request.Watch,
		crashBaseline: request.CrashBaseline,
	}
	defer watcher.disconnect()
	observation, err := watcher.awaitChange(ctx, deadline)
	if err != nil {
		return converge.Observation{}, err
	}

	observation.Duration = text.Duration(time.Since(startedAt))
	if request.CrashBaseline == nil {
		observation.CrashBaseline = watcher.crashBaseline
	}
	return observation, nil
}

// serviceChecksWithSecrets returns a copy of the services gate's checks, with the values of their secret headers.
func (a gateActivities) serviceChecksWithSecrets(found access) ([]desired.HTTPCheck, error) {
	gate := found.settings.Gates.Services
	if gate == nil {
		return nil, nil
	}

	var checks []desired.HTTPCheck
	for _, check := range gate.Checks {
		// The desired state is cached and shared, so no secret may be written into it.
		check.Headers = slices.Clone(check.Headers)
		for i, header := range check.Headers {
			if header.Secret == "" {
				continue
			}
			value, err := a.stored.secret(found.credentials, header.Secret)
			if err != nil {
				return nil, err
			}
			check.Headers[i].Value = string(value)
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// gateWatcher carries out one watch. It keeps its connection between checks, for as long as the API answers.
type gateWatcher struct {
	connector     connector
	access        access
	serviceChecks []desired.HTTPCheck
	watch         converge.Watch

	crashBaseline *converge.CrashBaseline
	// conn is nil before the first check, and after one that has lost the connection.
	conn *connection
}

// awaitChange returns the first observation that differs from the workflow's last one. The last check ends at the
// deadline or later, so that the workflow never passes or fails a gate on an older observation.
func (w *gateWatcher) awaitChange(ctx context.Context, deadline time.Time) (converge.Observation, error) {
	var observation converge.Observation
	hasChanged := func() bool { return observation.Fingerprint() != w.watch.LastFingerprint }
	check := func(ctx context.Context) (isDone bool, err error) {
		observation, err = w.observe(ctx)
		return hasChanged() || !time.Now().Before(deadline), err
	}

	pause := wait.DelayFunc(func() time.Duration {
		return min(time.Duration(w.watch.PollInterval), time.Until(deadline))
	})
	startsAtOnce := w.watch.LastFingerprint == ""
	const pausesAfterCheck = true
	err := pause.Until(ctx, startsAtOnce, pausesAfterCheck, check)

	switch {
	case ctx.Err() != nil:
		// A check that was cut short says nothing about the gate.
		return converge.Observation{}, ctx.Err()
	case err != nil:
		return converge.Observation{}, err
	case hasChanged():
		return observation, nil
	default:
		return converge.Observation{Unchanged: true}, nil
	}
}

// observe checks the gate once.
func (w *gateWatcher) observe(ctx context.Context) (converge.Observation, error) {
	if w.conn == nil {
		conn, err := w.connector.connect(ctx, w.access)
		if failure.KindOf(err) == failure.Unreachable {
			return converge.Observation{CheckResult: converge.UnknownResult(failure.Message(err))}, nil
		}
		if err != nil {
			return converge.Observation{}, err
		}
		w.conn = conn
	}

	var observation converge.Observation
	checker := newGateChecker(ctx, w.conn, w.serviceChecks)
	if w.watch.Gate == converge.StabilityGate {
		observation.CheckResult, w.crashBaseline = checker.checkStability(ctx, w.crashBaseline)
	} else {
		observation.CheckResult = checker.check(ctx, w.watch.Gate)
	}

	isKnownUnhealthy := !observation.Healthy && !observation.Unknown
	if w.watch.ProposeHeals && isKnownUnhealthy {
		proposals, err := checker.proposeHeals(ctx)
		if err != nil {
			warning := "could not look for anything to heal: " + w.conn.api.Explain(err)
			observation.Warnings = append(observation.Warnings, warning)
		}
		observation.SetProposals(proposals)
	}

	// A broken tunnel may show only as a failing HTTP check, and not as an unknown result.
	if observation.Unknown || w.conn.isTunnelBroken() {
		w.disconnect()
	}
	return observation.Truncated(), nil
}

func (w *gateWatcher) disconnect() {
	if w.conn != nil {
		w.conn.close()
		w.conn = nil
	}
}
