package drift

import (
	"fmt"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Options say how far a sync goes.
type Options struct {
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Confirm also completes the failed and pending tasks that probe ready.
	Confirm bool `json:"confirm,omitempty"`
}

// Condition is what a server's state holds of how it was last seen.
type Condition struct {
	State State `json:"state"`
	// Unreachable is true if SSH gave no answer.
	Unreachable bool `json:"unreachable,omitempty"`
}

// ServerRecord is what a sync needs of a server's state.
type ServerRecord struct {
	cluster.Member
	Condition
	// Created is true once a Hetzner server has an ID, and Reached once a run has logged in and pinned its key.
	Created, Reached bool
	Entries          []ledger.Entry
}

// Observation is what a server's workflow is told. It is told nothing that it knows.
type Observation struct {
	Condition
	// Notes explain how the condition has changed.
	Notes   []string     `json:"notes,omitempty"`
	Answers []TaskAnswer `json:"answers,omitempty"`
	Confirm bool         `json:"confirm,omitempty"`
}

// TaskAnswer is a probe's answer, and the task that it is about.
type TaskAnswer struct {
	Task string `json:"task"`
	ledger.ProbeResult
}

// ServerCheck is one sync's look at one server.
type ServerCheck struct {
	// Report is about this server alone.
	Report  cluster.SyncReport
	record  ServerRecord
	options Options
	news    Observation
	// open is true while nothing has been seen that keeps the server from being probed further.
	open bool
}

// NewServerCheck takes in what the provider says of the server with this index.
func NewServerCheck(record ServerRecord, index int, provider ServerStates, options Options) *ServerCheck {
	l := &ServerCheck{record: record, options: options, news: Observation{Condition: record.Condition, Confirm: options.Confirm}, open: !record.Dropped}
	l.Report.Totals.Servers = 1
	if record.Hetzner && !record.Created {
		l.open = false
	} else if record.Hetzner {
		l.seeProvider(provider.Get(index), provider)
	}
	l.seeLedger()
	if l.open && !record.Reached {
		l.open = false
		l.find(cluster.SSHDrift, record.Name, "no run has reached it yet, so it was not probed; run slipway apply")
	}
	return l
}

// seeLedger reports the tasks that are known not to be as the spec has them, whatever their probes say.
func (l *ServerCheck) seeLedger() {
	for _, entry := range l.record.Entries {
		subject := l.record.Name + "/" + entry.Task
		switch {
		case entry.Dropped || l.record.Dropped:
		case entry.Incomplete:
			l.find(cluster.TaskDrift, subject, "its last change did not succeed; run slipway apply")
		case entry.Outdated:
			l.find(cluster.TaskDrift, subject, "outdated: it has changed, and has not been updated; see slipway plan")
		}
	}
}

func (l *ServerCheck) seeProvider(state State, provider ServerStates) {
	if state != l.record.State {
		l.news.State, l.news.Notes = state, append(l.news.Notes, string(state)+": "+provider.explain(state))
	}
	if state == Running {
		l.Report.Totals.Running = 1
		return
	}
	// A provider that gives no answer is told of once, and not for each server.
	l.open = false
	if provider.Error == "" {
		l.find(cluster.ServerDrift, l.record.Name, provider.explain(state))
	}
}

func (l *ServerCheck) find(kind cluster.DriftKind, subject, detail string) {
	l.Report.AddFindings(cluster.Finding{Kind: kind, Subject: subject, Detail: detail})
}

// NeedsLogin reports whether to log in.
func (l *ServerCheck) NeedsLogin() bool { return l.open && !l.options.SkipSSH }

// RecordLogin takes in why the login failed, which is empty if it did not. For an existing host, SSH is the only witness.
func (l *ServerCheck) RecordLogin(fault string) {
	l.news.Unreachable, l.open = fault != "", fault == ""
	note, state := "SSH answers", Running
	if fault != "" {
		note, state = "SSH does not answer: "+fault, Unknown
		l.find(cluster.SSHDrift, l.record.Name, "unreachable: "+fault)
	} else {
		l.Report.Totals.Running = 1
	}
	if !l.record.Hetzner {
		l.news.State = state
	}
	if l.news.Unreachable != l.record.Unreachable || !l.record.Hetzner && state != l.record.State {
		l.news.Notes = append(l.news.Notes, note)
	}
}

// TasksToProbe returns those to probe, if they have a probe.
func (l *ServerCheck) TasksToProbe() (entries []ledger.Entry) {
	for _, entry := range l.record.Entries {
		if l.open && entry.CanProbe(l.options.Confirm) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// RecordAnswer takes in what the probe of one of those tasks says.
func (l *ServerCheck) RecordAnswer(entry ledger.Entry, answer ledger.ProbeResult) {
	if answer.Readiness == "" {
		return
	}
	totals, subject, state := &l.Report.Totals, l.record.Name+"/"+entry.Task, entry.StateAfterProbe(answer, l.options.Confirm)
	totals.Probed++
	if state != entry.State {
		l.news.Answers = append(l.news.Answers, TaskAnswer{Task: entry.Task, ProbeResult: answer})
	}
	switch {
	case answer.Readiness != ledger.Ready:
		l.find(cluster.TaskDrift, subject, fmt.Sprintf("%s: %s", state, answer.Reason))
		if state != entry.State {
			totals.Invalidated++
		}
	case state != entry.State:
		totals.Ready, totals.Confirmed = totals.Ready+1, totals.Confirmed+1
		l.Report.AddNotes(fmt.Sprintf("%s was %s, and is completed: %s", subject, entry.State, answer.Reason))
	default:
		totals.Ready++
	}
}

// Observation returns what has changed, if anything has.
func (l *ServerCheck) Observation() (Observation, bool) {
	return l.news, l.news.Condition != l.record.Condition || len(l.news.Answers) > 0
}

// ObservedState returns the provider state that this look has seen. What was only on record is unknown.
func (l *ServerCheck) ObservedState() State {
	if l.record.Created || l.Report.Totals.Running > 0 {
		return l.news.State
	}
	return Unknown
}
