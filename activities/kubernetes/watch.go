package kubernetes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// watchGate polls here and not in the workflow, so that looks that find nothing new leave no history.
func (a *activities) watchGate(ctx context.Context, watch protocol.WatchGateRequest) (sighting converge.Observation, err error) {
	// Time spent waiting for a worker, or with one that died, is part of the watch.
	info, began := activity.GetInfo(ctx), time.Now()
	until := began.Add(time.Duration(watch.Duration) - info.StartedTime.Sub(info.ScheduledTime))
	w := watcher{activities: a, Watch: watch.Watch}
	defer func() { w.link.close() }()
	w.access, err = a.locate(ctx, watch.KubeRef)
	if err != nil {
		return sighting, err
	}
	w.checks, err = a.checks(w.access)
	if err != nil {
		return sighting, err
	}
	for {
		if watch.LastFingerprint != "" {
			select {
			case <-time.After(min(time.Duration(watch.PollInterval), time.Until(until))):
			case <-ctx.Done():
			}
		}
		// A look that was cut short says nothing about the gate.
		sighting, err = w.look(ctx)
		if err != nil || ctx.Err() != nil {
			return sighting, cmp.Or(ctx.Err(), err)
		}
		if sighting.Fingerprint() != watch.LastFingerprint {
			break
		}
		if !time.Now().Before(until) {
			sighting = converge.Observation{Unchanged: true}
			break
		}
	}
	sighting.Duration = text.Duration(time.Since(began))
	if watch.CrashBaseline == nil {
		sighting.CrashBaseline = w.CrashBaseline
	}
	return sighting, nil
}

// watcher keeps its connection from look to look, for as long as the API answers.
type watcher struct {
	*activities
	converge.Watch
	access access
	checks []desired.HTTPCheck
	link   *link
}

func (w *watcher) look(ctx context.Context) (sighting converge.Observation, err error) {
	if w.link == nil {
		w.link, err = w.connect(ctx, w.access)
		if failure.KindOf(err) == failure.Unreachable {
			return converge.Observation{CheckResult: converge.UnknownResult(failure.Message(err))}, nil
		} else if err != nil {
			return sighting, err
		}
	}
	s := newSurvey(ctx, w.link, w.checks)
	if w.Gate == converge.StabilityGate {
		sighting.CheckResult, w.CrashBaseline = s.stability(w.CrashBaseline)
	} else {
		sighting.CheckResult = s.verdict(w.Gate)
	}
	if w.ProposeHeals && !sighting.Healthy && !sighting.Unknown {
		patient, err := s.patient()
		if err != nil {
			sighting.Warnings = append(sighting.Warnings, "could not look for anything to heal: "+w.link.Explain(err))
		} else {
			sighting.SetProposals(patient.Remedies(time.Now()))
		}
	}
	// A failing probe may also be the fault of a tunnel that has died.
	if sighting.Unknown || w.link.ssh != nil && !w.link.ssh.IsAlive() {
		w.link.close()
		w.link = nil
	}
	return sighting.Truncated(), nil
}

// checks returns those of the services gate, with their secret headers filled in.
func (a *activities) checks(found access) ([]desired.HTTPCheck, error) {
	if found.Gates.Services == nil {
		return nil, nil
	}
	checks := slices.Clone(found.Gates.Services.Checks)
	for i := range checks {
		checks[i].Headers = slices.Clone(checks[i].Headers)
		for j, header := range checks[i].Headers {
			if header.Secret == "" {
				continue
			}
			value, err := a.secret(found.credentials, header.Secret)
			if err != nil {
				return nil, err
			}
			checks[i].Headers[j].Value = string(value)
		}
	}
	return checks, nil
}
