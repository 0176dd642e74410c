// Package protocol defines everything that passes through Temporal: the names of workflows, messages and activities,
// and their payloads. All of it is a stored format. Add to it, but never change a name or a JSON tag.
//
// Workflows, activities and clients share only this package. Start with Activity in activity.go, which ties an
// activity's name to its queue and its types. Then read request.go and run.go for what starts a run and what it keeps,
// and job.go for a server's part in a run. The kinds of errors are in the subpackage failure.
package protocol
