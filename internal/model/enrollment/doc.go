// Package enrollment decides what happens to a machine that phones home to join a cluster.
//
// The machine sends a [Claim], with a [Token]. The listener validates it with [Claim.Normalize], and compares it with
// the applied desired state in [Propose]. The Fleet workflow then passes that [Proposal] to [Registry.Admit], which
// enrolls the machine, or holds its claim for an operator's approval.
//
// The JSON of the types is a stored format. The methods of Registry run in workflow code, and must be deterministic.
package enrollment
