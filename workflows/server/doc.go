// Package server is the Server workflow. Each server of a cluster has one, for as long as the server exists. It holds
// the server's state, and does the server's part in each run. That part is called a job.
//
// Start with operations.go, where each thing that a job can do is one list of steps. Then read workflow.go, which
// receives the run's signals, and job.go, which runs a list and reports the result.
//
// The steps come from six parts, each in a package of its own:
//
//	machine  the Hetzner server, with its volumes and floating IPs
//	host     the operating system, over SSH: host keys, the cluster's claim, mounts, reboots
//	tasks    the tasks' scripts, and the ledger that records them
//	node     the Kubernetes node: joining, draining, leaving etcd
//	traffic  the server's place in load balancers and DNS records
//	slot     the server's slot in the run's rollout
//
// A part writes only its own piece of the stored state, and parts do not import each other. parts.go shows what each
// is given. A step that needs more than one part is a method of job, in one of the files steps_*.go.
//
// # Continuing as new, and replay
//
// The workflow can continue as new in the middle of a job, even while a script runs. It stores no position in the
// list. The next run of the workflow chooses a list from the stored state, and starts at its top. So every step must
// either find in that state that it is done, or be safe to repeat.
//
// Histories that earlier releases recorded must replay. To add, remove or reorder a step that schedules an activity or
// a timer, guard the change with wf.HasChange, or with a new field in protocol.Assignment. operations_test.go lists
// the activities of each operation in order, and continues as new after each of them.
package server
