// Package drift decides what a sync checks, and which of its observations count as drift.
//
// Start with [ServerCheck], which checks one server: its state at Hetzner, its SSH login, and the probes of its tasks.
// [CompareHetzner], [NodeReport] and [PublicationReport] cover the cloud's resources, the Kubernetes nodes, and the
// load balancers and DNS records.
//
// A finding stays open until a sync sees that it is gone. Its absence from a report proves nothing, since that sync may
// have been unable to look, or have had no room for it. So each part of a sync also says which open findings it clears.
//
// The JSON of the types is a stored format.
package drift
