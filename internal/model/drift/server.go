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

// Record is what a sync needs of a server's state.
type Record struct {
	cluster.Member
	Condition
	// Made is true once a Hetzner server has an ID, and Reached once a run has logged in and pinned its key.
	Made, Reached bool
	Entries       []ledger.Entry
}

// News is what a server's workflow is told. It is told nothing that it knows.
type News struct {
	Condition
	// Notes explain how the condition has changed.
	Notes   []string     `json:"notes,omitempty"`
	Answers []TaskAnswer `json:"answers,omitempty"`
	Confirm bool         `json:"confirm,omitempty"`
}

// TaskAnswer is a probe's answer, and the task that it is about.
type TaskAnswer struct {
	Task string `json:"task"`
	ledger.Answer
}

// Look is one sync's look at one server.
type Look struct {
	// Report is about this server alone.
	Report  cluster.SyncReport
	record  Record
	options Options
	news    News
	// open is true while nothing has been seen that keeps the server from being probed further.
	open bool
}

// Begin takes in what the provider says of the server with this index.
func Begin(record Record, index int, provider Provider, options Options) *Look {
	l := &Look{record: record, options: options, news: News{Condition: record.Condition, Confirm: options.Confirm}, open: !record.Dropped}
	l.Report.Totals.Servers = 1
	if record.Cloud && !record.Made {
		l.open = false
	} else if record.Cloud {
		l.seeProvider(provider.Of(index), provider)
	}
	l.seeLedger()
	if l.open && !record.Reached {
		l.open = false
		l.find(cluster.SSHDrift, record.Name, "no run has reached it yet, so it was not probed; run slipway apply")
	}
	return l
}

// seeLedger reports the tasks that are known not to be as the spec has them, whatever their probes say.
func (l *Look) seeLedger() {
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

func (l *Look) seeProvider(state State, provider Provider) {
	if state != l.record.State {
		l.news.State, l.news.Notes = state, append(l.news.Notes, string(state)+": "+provider.explain(state))
	}
	if state == Running {
		l.Report.Totals.Running = 1
		return
	}
	// A provider that gives no answer is told of once, and not for each server.
	if l.open = false; provider.Silent == "" {
		l.find(cluster.ServerDrift, l.record.Name, provider.explain(state))
	}
}

func (l *Look) find(kind cluster.DriftKind, subject, detail string) {
	l.Report.Find(cluster.Finding{Kind: kind, Subject: subject, Detail: detail})
}

// WantsSSH reports whether to log in.
func (l *Look) WantsSSH() bool { return l.open && !l.options.SkipSSH }

// SeeSSH takes in why the login failed, which is empty if it did not. For an existing host, SSH is the only witness.
func (l *Look) SeeSSH(fault string) {
	l.news.Unreachable, l.open = fault != "", fault == ""
	note, state := "SSH answers", Running
	if fault != "" {
		note, state = "SSH does not answer: "+fault, Unknown
		l.find(cluster.SSHDrift, l.record.Name, "unreachable: "+fault)
	} else {
		l.Report.Totals.Running = 1
	}
	if !l.record.Cloud {
		l.news.State = state
	}
	if l.news.Unreachable != l.record.Unreachable || !l.record.Cloud && state != l.record.State {
		l.news.Notes = append(l.news.Notes, note)
	}
}

// Tasks returns those to probe, if they have a probe.
func (l *Look) Tasks() (entries []ledger.Entry) {
	for _, entry := range l.record.Entries {
		if l.open && entry.Probeable(l.options.Confirm) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// SeeAnswer takes in what the probe of one of those tasks says.
func (l *Look) SeeAnswer(entry ledger.Entry, answer ledger.Answer) {
	if answer.Readiness == "" {
		return
	}
	totals, subject, state := &l.Report.Totals, l.record.Name+"/"+entry.Task, entry.After(answer, l.options.Confirm)
	if totals.Probed++; state != entry.State {
		l.news.Answers = append(l.news.Answers, TaskAnswer{Task: entry.Task, Answer: answer})
	}
	switch {
	case answer.Readiness != ledger.Ready:
		if l.find(cluster.TaskDrift, subject, fmt.Sprintf("%s: %s", state, answer.Reason)); state != entry.State {
			totals.Doubted++
		}
	case state != entry.State:
		totals.Ready, totals.Confirmed = totals.Ready+1, totals.Confirmed+1
		l.Report.Note(fmt.Sprintf("%s was %s, and is completed: %s", subject, entry.State, answer.Reason))
	default:
		totals.Ready++
	}
}

// News returns what has changed, if anything has.
func (l *Look) News() (News, bool) {
	return l.news, l.news.Condition != l.record.Condition || len(l.news.Answers) > 0
}

// Observed returns the provider state that this look has seen. What was only on record is unknown.
func (l *Look) Observed() State {
	if l.record.Made || l.Report.Totals.Running > 0 {
		return l.news.State
	}
	return Unknown
}
