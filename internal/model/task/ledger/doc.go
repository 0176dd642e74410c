// Package ledger is one server's record of its tasks, across all runs. It is part of the Server workflow's state, so
// its JSON is a stored format. Start reading at [Entry], [Decide] and [Ledger.StartAttempt].
//
// # Entries and states
//
// A [Ledger] has one [Entry] for each task. The entry's state says whether the task is installed:
//
//	State      Meaning                                       The next apply
//	pending    It is not installed.                          installs it
//	running    An install is under way.                      attaches to that attempt
//	completed  It is installed, at the entry's Version.      skips it, or runs on_change if it has changed
//	failed     The last install failed.                      installs it
//	blocked    A dependency did not complete.                installs it once the dependency has
//	unknown    It may or may not be installed.               reads the open attempt, or else runs its probe
//
// Other operations leave the state alone, unless they uninstall the task. A failed update, for one, leaves the task
// completed and sets [Entry.Incomplete], because the host may then have any mix of two versions.
//
// # Attempts
//
// An [Attempt] is one execution of one script. The workflow records it with [Ledger.StartAttempt] before it contacts
// the host, which gives the attempt an ID that is never used again. On the host that ID names a folder with a lock
// and an exit marker, so a retried activity attaches to the script and does not start it twice.
//
// An attempt is open until its [Outcome] has been read from the host and recorded with [Ledger.EndAttempt]. If the
// host cannot be reached, [Ledger.MarkOutcomeUnknown] records that, and the attempt stays open for a later run.
//
// # Batched tasks
//
// An activity costs Temporal more than a small script costs its host. An attempt may therefore carry a batch: further
// installs that the same activity starts, one after the other, for as long as each succeeds quickly. Each
// [BatchedTask] is in the ledger, with its attempt's ID, before it can start. The outcome of the first attempt has a
// [BatchedResult] for each one that did, and EndAttempt records them as ordinary attempts.
//
// # Markers
//
// A host keeps a completion [Marker] for each installed task, with the content digest of the installed version. The
// markers are a second copy of what the ledger knows. The host refuses an install that its marker shows to be done, a
// plan compares the two ([Ledger.MarkerDifferences]), and a lost ledger is rebuilt from them ([Ledger.Recover]).
//
// From the start of a change until its success, the marker holds [IncompleteContent] in place of a version.
package ledger
