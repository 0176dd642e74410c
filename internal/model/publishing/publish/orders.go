package publish

import (
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Providers is the balancers and the zones. Each call reads one resource, and writes what differs.
type Providers interface {
	ReconcileBalancer(BalancerRequest) Outcome
	ReconcileRecord(RecordRequest) Outcome
	Now() time.Time
}

// Request is what any order says.
type Request struct {
	Owner  ownership.Owner `json:"owner"`
	DryRun bool            `json:"dry_run,omitempty"`
	Delete bool            `json:"remove,omitempty"`
	// ID is the one in the books, if any.
	ID          string        `json:"id,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	// NewestCredentials are tried if Credentials are refused, since they may have been rotated.
	NewestCredentials digest.Digest `json:"newest,omitempty"`
	// PreviousCredentials have worked for the resource, and are tried last, since an apply may have brought wrong ones.
	PreviousCredentials digest.Digest `json:"earlier,omitempty"`
	// RunWorkflowID is the workflow ID of the run that wants this, if a cancel of that run is to stop it.
	RunWorkflowID string `json:"run,omitempty"`
}

// BalancerRequest asks for one site to be right, or gone.
type BalancerRequest struct {
	Request
	Balancer desired.Balancer `json:"balancer"`
	Health   desired.Health   `json:"health,omitzero"`
	Edge     Server           `json:"edge,omitzero"`
	// Members are all the instances, so that a backend can be named whatever its standing.
	Members []Member `json:"members,omitempty"`
	// CreateOnly asks only for the balancer to exist.
	CreateOnly bool `json:"bare,omitempty"`
	// Supersedes has the files of retired sites that hold the port, and must go in the same reload.
	Supersedes []string `json:"supersedes,omitempty"`
}

// Member is an instance, as a balancer needs to know it.
type Member struct {
	Server     string     `json:"server"`
	FormerName string     `json:"formerly,omitempty"`
	ID         int64      `json:"id,omitempty"`
	Address    string     `json:"address,omitempty"`
	Port       int        `json:"port"`
	Membership Membership `json:"standing"`
}

// RecordRequest asks for one name to be right, or gone.
type RecordRequest struct {
	Request
	Record desired.DNSRecord `json:"record"`
	Goal   RecordGoal        `json:"goal,omitzero"`
	// LastInZone lets a removal take along a zone that the cluster made, if it is then empty.
	LastInZone bool `json:"last_in_zone,omitempty"`
}

// Outcome is how an order went, also one that failed half-way.
type Outcome struct {
	// Found is true if the resource was there, and the cluster's. Touched is true if a write may have happened.
	Found          bool   `json:"found,omitempty"`
	MayHaveWritten bool   `json:"touched,omitempty"`
	ID             string `json:"id,omitempty"`
	// Addresses, Servers, Warming and Down are as in the books.
	Addresses     []string `json:"addresses,omitempty"`
	Servers       []string `json:"servers,omitempty"`
	FailingChecks []string `json:"warming,omitempty"`
	Down          bool     `json:"down,omitempty"`
	Changes       []Change `json:"changes,omitempty"`
	Error         string   `json:"fault,omitempty"`
	// Unsupported is true if the fault is that the provider cannot do what the spec asks.
	Unsupported bool `json:"impossible,omitempty"`
	// UsedPreviousCredentials is true if only the order's Earlier credentials were accepted.
	UsedPreviousCredentials bool `json:"used_earlier,omitempty"`
	// Monthly is the price of what was found.
	Monthly inventory.Money `json:"monthly,omitempty"`
}

// Merge returns the outcome of two tries at one order.
func (o Outcome) Merge(later Outcome) Outcome {
	if !later.Found && !later.MayHaveWritten && later.Error != "" {
		o.Error, o.Unsupported = later.Error, later.Unsupported
		return o
	}
	// What an earlier try has made was not found.
	later.Found = o.Found || later.Found && !o.MayHaveWritten
	later.MayHaveWritten, later.Changes = o.MayHaveWritten || later.MayHaveWritten, append(o.Changes, later.Changes...)
	return later
}

// Goal returns the members' part of a balancer's goal. target is empty for a member that the provider does not know.
func (o BalancerRequest) Goal(target func(Member) string) (goal BalancerGoal) {
	for _, member := range o.Members {
		to := target(member)
		switch {
		case member.Membership == Kept:
			goal.KeptServers = append(goal.KeptServers, member.Server)
		case member.Membership == Included && to != "":
			goal.Backends = append(goal.Backends, Backend{Target: to, Server: member.Server, Private: o.Balancer.Hetzner.Private})
		}
	}
	return goal
}

// IsPlaceholder reports whether an address is one that Placeholder has returned.
func IsPlaceholder(address string) bool { return strings.HasPrefix(address, "<") }

// Placeholder stands, in a dry run, for the address of something that has yet to be made.
func Placeholder(name string) string { return "<" + name + ">" }
