// Package commands holds the short workflows that each serve one CLI command, with one file for each command.
//
// A command goes through a workflow when it needs what only a worker has: the key to the stored secrets, or a route to
// the hosts. None of these workflows locks the cluster. All but PublishWorkflow change nothing and use only the main
// queue, so that a command which serves them does not resume an unfinished run.
package commands
