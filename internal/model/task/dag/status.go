package dag

// Status is the state of a step within one run. A task's state across runs is in the ledger.
type Status string

// The statuses of a step.
const (
	// Waiting is a step that has not started.
	Waiting Status = "waiting"
	// Active includes the waits between attempts: a step that is being retried keeps its lock, and counts as running.
	Active Status = "active"
	// Paused is a step that has failed with on_error: pause, and waits for the run to be resumed.
	Paused    Status = "paused"
	Completed Status = "completed"
	// Skipped is a step that had nothing to do.
	Skipped Status = "skipped"
	// Outdated is a completed task that has changed, and has no way to be updated.
	Outdated Status = "outdated"
	Failed   Status = "failed"
	// Blocked is a step with a dependency that will not complete in this run.
	Blocked Status = "blocked"
	// Unknown is a step that may or may not have succeeded.
	Unknown Status = "unknown"
	// NotRun is a step that the run did not start, and whose task is not known to be completed.
	NotRun Status = "not_run"
)

// IsFinal reports whether the run will do nothing more about the step.
func (s Status) IsFinal() bool { return s != Waiting && s != Active && s != Paused }

// Satisfies reports whether the steps that depend on this one may run.
func (s Status) Satisfies() bool { return s == Completed || s == Skipped || s == Outdated }

// Explain returns the end of the sentence "needs X, which ...", for a status that does not satisfy.
func (s Status) Explain() string {
	switch s {
	case Failed:
		return "failed"
	case Blocked:
		return "is blocked"
	case Unknown:
		return "has an unknown outcome"
	default:
		return "has not run"
	}
}
