// Package publish decides what a cluster's load balancers and DNS records should hold, and tracks what they do hold.
//
// Start with [State], which is the state of the Publisher workflow, and [State.Reconcile], which makes one pass:
//
//  1. An activity probes the instances that [State.Scope] names, and returns an [Observation].
//  2. Reconcile evaluates the health of each instance from that observation (health.go).
//  3. It asks [Providers] to reconcile each load balancer, and then each DNS record that may point at it.
//  4. It deletes the records, and then the load balancers, that are no longer wanted, if an [Approval] lists them.
//
// The activities behind Providers read one resource each. They call [BalancerGoal.Steps] and [RecordGoal.Steps] to
// learn which writes it needs.
//
// # Replay
//
// The package does no I/O itself, but it runs inside the Publisher workflow, where every call to
// Providers.ReconcileBalancer or Providers.ReconcileRecord schedules an activity. The number and the order of those
// calls are therefore part of the workflow's history. Adding, removing or reordering one, or changing a condition
// that guards one, breaks the replay of running publishers unless workflow.GetVersion guards the change. For the same
// reason, no code here may depend on the order of a map, or read any clock but Providers.Now.
//
// The JSON of the types is a stored format: add fields, and never change a tag.
package publish
