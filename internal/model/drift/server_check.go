package drift

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Options say how much a sync does.
type Options struct {
	// SkipSSH logs in to no server.
	SkipSSH bool `json:"skip_ssh,omitempty"`
	// Confirm also probes failed and pending tasks, and completes those whose probe passes.
	Confirm bool `json:"confirm,omitempty"`
}

// Condition is how a server was last seen.
type Condition struct {
	State State `json:"state"`
	// Unreachable is true if the SSH login failed.
	Unreachable bool `json:"unreachable,omitempty"`
}

// ServerRecord is the part of a server's stored state that a sync needs.
type ServerRecord struct {
	cluster.Member
	Condition
	// Created is true once a Hetzner server has an ID.
	Created bool
	// Reached is true once a run has logged in, and has pinned the host key.
	Reached bool
	Entries []ledger.Entry
}

// Observation is what a sync sends to a server's workflow.
type Observation struct {
	Condition
	// Notes explain how the condition has changed.
	Notes []string `json:"notes,omitempty"`
	// Answers has only the results that change the state of a task.
	Answers []TaskAnswer `json:"answers,omitempty"`
	// Confirm is [Options.Confirm].
	Confirm bool `json:"confirm,omitempty"`
}

// TaskAnswer is the result of one task's probe.
type TaskAnswer struct {
	Task string `json:"task"`
	ledger.ProbeResult
}

// ServerCheck is one sync's check of one server. The caller does the I/O, in this order:
//
//  1. [NewServerCheck] takes the server's state at Hetzner.
//  2. If NeedsLogin, the caller logs in, and passes the result to RecordLogin. If that has worked, it passes
//     what the server's network lacks to RecordNetwork.
//  3. The caller probes the TasksToProbe, and passes each result to RecordAnswer.
//  4. Report, Observation, Cleared and MissingMarkers hold the results.
type ServerCheck struct {
	// Report covers this server alone.
	Report cluster.SyncReport

	record      ServerRecord
	options     Options
	observation Observation
	// canProbe is true until something is seen that rules out logging in and probing.
	canProbe bool
	// checkedNetwork is true once RecordNetwork has been called.
	checkedNetwork bool
	// results has an entry for each task that was passed to RecordAnswer.
	results map[string]ledger.ProbeResult
}

// NewServerCheck starts the check of the server that has this index in the roster.
func NewServerCheck(record ServerRecord, index int, states ServerStates, options Options) *ServerCheck {
	awaitsCreation := record.Hetzner && !record.Created
	c := &ServerCheck{
		record:      record,
		options:     options,
		observation: Observation{Condition: record.Condition, Confirm: options.Confirm},
		canProbe:    !record.Dropped && !awaitsCreation,
		results:     map[string]ledger.ProbeResult{},
	}
	c.Report.Totals.Servers = 1

	if record.Hetzner && record.Created {
		c.checkHetznerState(states.Get(index), states)
	}
	c.checkLedger()

	if c.canProbe && !record.Reached {
		c.canProbe = false
		c.addFinding(cluster.SSHDrift, record.Name, "no run has reached it yet, so it was not probed; run slipway apply")
	}
	return c
}

func (c *ServerCheck) checkHetznerState(state State, states ServerStates) {
	if state != c.record.State {
		c.observation.State = state
		c.observation.Notes = append(c.observation.Notes, string(state)+": "+states.explain(state))
	}
	if state == Running {
		c.Report.Totals.Running = 1
		return
	}

	c.canProbe = false
	// If Hetzner did not answer, the sync reports that once, and not for each server.
	if states.Error == "" {
		c.addFinding(cluster.ServerDrift, c.record.Name, states.explain(state))
	}
}

// checkLedger reports the tasks that are known to differ from the spec, whatever their probes say.
func (c *ServerCheck) checkLedger() {
	for _, entry := range c.record.Entries {
		if entry.Dropped || c.record.Dropped {
			continue
		}

		subject := c.taskSubject(entry)
		switch {
		case entry.Incomplete:
			c.addFinding(cluster.TaskDrift, subject, "its last change did not succeed; run slipway apply")
		case entry.Outdated:
			c.addFinding(cluster.TaskDrift, subject, "outdated: it has changed, and has not been updated; see slipway plan")
		}
	}
}

// NeedsLogin reports whether the caller should try to log in over SSH.
func (c *ServerCheck) NeedsLogin() bool { return c.canProbe && !c.options.SkipSSH }

// RecordLogin takes the error message of the login, which is empty if it succeeded.
func (c *ServerCheck) RecordLogin(loginError string) {
	reachable := loginError == ""
	c.canProbe = reachable
	c.observation.Unreachable = !reachable

	state := Running
	note := "SSH answers"
	if reachable {
		c.Report.Totals.Running = 1
	} else {
		state = Unknown
		note = "SSH does not answer: " + loginError
		c.addFinding(cluster.SSHDrift, c.record.Name, "unreachable: "+loginError)
	}

	changed := c.observation.Unreachable != c.record.Unreachable
	if !c.record.Hetzner {
		// An existing host has no provider to ask, so the login alone decides its state.
		c.observation.State = state
		changed = changed || state != c.record.State
	}
	if changed {
		c.observation.Notes = append(c.observation.Notes, note)
	}
}

// RecordNetwork takes a description of each address and route that the server should have, and lacks.
func (c *ServerCheck) RecordNetwork(missing []string) {
	c.checkedNetwork = true
	if len(missing) > 0 {
		c.addFinding(cluster.NetworkDrift, c.record.Name,
			"it lacks "+text.List(missing)+"; run slipway apply --yes, or slipway node reboot "+c.record.Name)
	}
}

// TasksToProbe returns the ledger entries of the tasks that should be probed, if they have a probe.
func (c *ServerCheck) TasksToProbe() []ledger.Entry {
	if !c.canProbe {
		return nil
	}

	var entries []ledger.Entry
	for _, entry := range c.record.Entries {
		if entry.CanProbe(c.options.Confirm) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// RecordAnswer takes the result for one of the TasksToProbe. It is the zero value if no probe was run.
func (c *ServerCheck) RecordAnswer(entry ledger.Entry, result ledger.ProbeResult) {
	c.results[entry.Task] = result
	if result.Readiness == "" {
		return
	}

	totals := &c.Report.Totals
	totals.Probed++

	newState := entry.StateAfterProbe(result, c.options.Confirm)
	changesState := newState != entry.State
	if changesState {
		c.observation.Answers = append(c.observation.Answers, TaskAnswer{Task: entry.Task, ProbeResult: result})
	}

	if result.Readiness != ledger.Ready {
		c.addFinding(cluster.TaskDrift, c.taskSubject(entry), fmt.Sprintf("%s: %s", newState, result.Reason))
		if changesState {
			totals.Invalidated++
		}
		return
	}

	totals.Ready++
	if changesState {
		totals.Confirmed++
		c.Report.AddNotes(fmt.Sprintf("%s was %s, and is completed: %s", c.taskSubject(entry), entry.State, result.Reason))
	}
}

// Observation returns what to send to the server's workflow, and whether any of it is new to that workflow.
func (c *ServerCheck) Observation() (Observation, bool) {
	changed := c.observation.Condition != c.record.Condition || len(c.observation.Answers) > 0
	return c.observation, changed
}

// ObservedState returns the state that this check has seen. A state that is only on record counts as unknown.
func (c *ServerCheck) ObservedState() State {
	if c.record.Created || c.Report.Totals.Running > 0 {
		return c.observation.State
	}
	return Unknown
}

func (c *ServerCheck) addFinding(kind cluster.DriftKind, subject, detail string) {
	c.Report.AddFindings(cluster.Finding{
		Kind:    kind,
		Subject: subject,
		Detail:  detail,
	})
}

func (c *ServerCheck) taskSubject(entry ledger.Entry) string { return c.record.Name + "/" + entry.Task }
